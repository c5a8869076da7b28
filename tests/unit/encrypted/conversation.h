/* Made-up TLS, SSH and QUIC connections, in which it is known of every byte whether a sensor needs it. */
#pragma once

#include "encrypted/follower.h"

enum kind {
    TLS_12,
    TLS_12_RESUMED,
    TLS_12_UPLOAD, /* in which the server sends no application data */
    TLS_13,
    TLS_13_RETRIED,
    TLS_13_EARLY_DATA,
    SSH,
    QUIC,
    KIND_COUNT
};

enum side { CLIENT, SERVER };

enum { MOST_BYTES = 1 << 20, MOST_WRITES = 4096 };

struct conversation {
    enum kind kind;
    uint64_t random;
    const char *ciphers[2][2]; /* that each side of SSH offers for each sender; NULL for real ones */
    struct {
        uint32_t first_sequence, length, handshake_length;
        uint8_t bytes[MOST_BYTES];
        bool needed[MOST_BYTES];
    } streams[2];
    unsigned write_count;
    struct write {
        enum side side;
        uint32_t start, end;
    } writes[MOST_WRITES]; /* in order; for QUIC each is a datagram */
};

/* Makes a handshake and about this much ciphertext. Where the protocol can show it, cleartext may follow. */
void conversation_make(struct conversation *conversation, enum kind kind, uint64_t seed, uint32_t ciphertext,
                       bool ends_in_cleartext);

/* Overwrites all that one side says with text. */
void conversation_speak_text(struct conversation *conversation, enum side side);

/* Makes the client say only this part of the conversation, and the server echo it. */
void conversation_echo(struct conversation *conversation, enum side part);
