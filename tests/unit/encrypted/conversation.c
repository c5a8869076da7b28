#include "conversation.h"

#include <string.h>

#include "random.h"

enum { CHANGE_CIPHER_SPEC = 20, ALERT, HANDSHAKE, DATA, HEARTBEAT };
enum { INITIAL = 0xc0, QUIC_HANDSHAKE = 0xe0, SHORT_HEADER = 0x40 };

static const char text[] = "This is cleartext, which must reach the sensor.\r\n";

static uint32_t below(struct conversation *conversation, uint32_t bound)
{
    return random_below(&conversation->random, bound);
}

/* Adds a write of random bytes, for the caller to put its headers in. */
static uint8_t *say(struct conversation *conversation, enum side side, uint32_t length, bool needed)
{
    uint32_t start = conversation->streams[side].length;
    uint8_t *bytes = conversation->streams[side].bytes + start;
    for (uint32_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)below(conversation, 256);
    memset(conversation->streams[side].needed + start, needed, length);
    conversation->streams[side].length += length;
    conversation->writes[conversation->write_count++] = (struct write){side, start, start + length};
    return bytes;
}

static void fill_with_text(uint8_t *bytes, uint32_t length)
{
    for (uint32_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)text[i % (sizeof text - 1)];
}

static void end_handshake(struct conversation *conversation)
{
    for (enum side side = CLIENT; side <= SERVER; side++)
        conversation->streams[side].handshake_length = conversation->streams[side].length;
}

/* Returns the record's body. */
static uint8_t *record(struct conversation *conversation, enum side side, uint8_t type, uint32_t length,
                       bool needed)
{
    uint8_t *bytes = say(conversation, side, 5 + length, needed);
    memcpy(bytes, (uint8_t[]){type, 3, 3, (uint8_t)(length >> 8), (uint8_t)length}, 5);
    return bytes + 5;
}

static void hello(struct conversation *conversation, enum side side)
{
    uint8_t *body = record(conversation, side, HANDSHAKE, 90 + below(conversation, 2000), true);
    uint8_t id_length = below(conversation, 2) ? 32 : 0;
    body[0] = side == CLIENT ? 1 : 2;
    body[1] = 0;
    body[38] = id_length;
    body[39 + id_length] = 0x13;
}

static void finish_tls_12(struct conversation *conversation, enum side side)
{
    record(conversation, side, CHANGE_CIPHER_SPEC, 1, true);
    record(conversation, side, HANDSHAKE, 40, true)[0] = 0;
}

static void shake_hands_in_tls_12(struct conversation *conversation)
{
    bool resumed = conversation->kind == TLS_12_RESUMED;
    hello(conversation, CLIENT);
    hello(conversation, SERVER);
    for (unsigned certificates = 0; !resumed && certificates < 4; certificates++)
        record(conversation, certificates < 2 ? SERVER : CLIENT, HANDSHAKE, 4 + below(conversation, 3000),
               true);
    finish_tls_12(conversation, resumed ? SERVER : CLIENT);
    finish_tls_12(conversation, resumed ? CLIENT : SERVER);
    record(conversation, CLIENT, DATA, 300, true);
}

static void shake_hands_in_tls_13(struct conversation *conversation)
{
    hello(conversation, CLIENT);
    if (conversation->kind == TLS_13_EARLY_DATA) {
        record(conversation, CLIENT, CHANGE_CIPHER_SPEC, 1, true);
        record(conversation, CLIENT, DATA, 5000, true);
    }
    hello(conversation, SERVER);
    record(conversation, SERVER, CHANGE_CIPHER_SPEC, 1, true);
    if (conversation->kind == TLS_13_RETRIED) {
        record(conversation, CLIENT, CHANGE_CIPHER_SPEC, 1, true);
        hello(conversation, CLIENT);
        hello(conversation, SERVER);
    }
    record(conversation, SERVER, DATA, 30 + below(conversation, 4000), true);
    record(conversation, CLIENT, DATA, 53, true);
}

static void make_tls(struct conversation *conversation, uint32_t ciphertext)
{
    enum side sender = conversation->kind == TLS_12_UPLOAD ? CLIENT : SERVER;
    conversation->kind < TLS_13 ? shake_hands_in_tls_12(conversation) : shake_hands_in_tls_13(conversation);
    end_handshake(conversation);
    uint32_t longest = below(conversation, 2) ? 16400 : 1400;
    for (uint32_t sent = 0, length; sent < ciphertext; sent += length) {
        length = longest - below(conversation, longest / 2);
        record(conversation, below(conversation, 20) ? sender : CLIENT, DATA, length, false);
    }
    record(conversation, sender, HEARTBEAT, 40, true);
    record(conversation, sender, DATA, 1000, false);
    record(conversation, sender, ALERT, 26, true);
}

/* Returns what follows the number of its message. */
static uint8_t *ssh_packet(struct conversation *conversation, enum side side, uint8_t message,
                           uint32_t length)
{
    uint8_t *bytes = say(conversation, side, 4 + length, true);
    memcpy(bytes, (uint8_t[]){0, 0, (uint8_t)(length >> 8), (uint8_t)length, 4, message}, 6);
    return bytes + 6;
}

/* Returns where the list ends. */
static uint8_t *put_list(uint8_t *at, const char *names)
{
    size_t length = strlen(names);
    memcpy(at, (uint8_t[]){0, 0, 0, (uint8_t)length}, 4);
    return mempcpy(at + 4, names, length);
}

static void offer_algorithms(struct conversation *conversation, enum side side)
{
    uint8_t *at = ssh_packet(conversation, side, 20, 500 + below(conversation, 1500)) + 16;
    at = put_list(put_list(at, "curve25519-sha256,ext-info-c"), "ssh-ed25519,none");
    for (enum side sender = CLIENT; sender <= SERVER; sender++) {
        const char *ciphers = conversation->ciphers[side][sender];
        at = put_list(at, ciphers ? ciphers : "aes128-ctr,non,nnone,cipher-none@example.org");
    }
    put_list(put_list(put_list(put_list(at, "hmac-sha2-256"), "hmac-sha2-256"), "none"), "none");
}

static void make_ssh(struct conversation *conversation, uint32_t ciphertext)
{
    static const char banner[] = "SSH-2.0-Example_1.0\r\n";
    for (enum side side = CLIENT; side <= SERVER; side++) {
        memcpy(say(conversation, side, sizeof banner - 1, true), banner, sizeof banner - 1);
        offer_algorithms(conversation, side);
    }
    ssh_packet(conversation, CLIENT, 30, 44);
    ssh_packet(conversation, SERVER, 31, 200 + below(conversation, 1500));
    ssh_packet(conversation, SERVER, 21, 12);
    ssh_packet(conversation, CLIENT, 21, 12);
    end_handshake(conversation);
    for (unsigned login = 0; login < 12; login++)
        say(conversation, login % 2, 30 + below(conversation, 1000), true);
    for (uint32_t sent = 0; sent < ciphertext; sent += 8000)
        say(conversation, SERVER, 8000, false);
}

/* Each side's connection ID is its length, repeated. Returns where the ID ends. */
static uint8_t *put_id(uint8_t *at, uint8_t length)
{
    return (uint8_t *)memset(at, length, length) + length;
}

static uint8_t *put_long_packet(uint8_t *at, uint8_t first, uint8_t to, uint8_t from, uint32_t body)
{
    memcpy(at, (uint8_t[]){first, 0, 0, 0, 1, to}, 6);
    at = put_id(at + 6, to);
    *at = from;
    at = put_id(at + 1, from);
    if (first == INITIAL)
        *at++ = 0;
    memcpy(at, (uint8_t[]){0x40 | (uint8_t)(body >> 8), (uint8_t)body}, 2);
    return at + 2 + body;
}

static void put_short_header(uint8_t *at, uint8_t to)
{
    *at = SHORT_HEADER;
    put_id(at + 1, to);
}

static void make_quic(struct conversation *conversation, uint32_t ciphertext)
{
    const uint8_t ids[] = {[CLIENT] = below(conversation, 2) ? 0 : 5, [SERVER] = 8 + below(conversation, 13)};
    *put_long_packet(say(conversation, CLIENT, 1200, true), INITIAL, 7, ids[CLIENT], 1000) = 0;
    for (enum side side = SERVER, turn = 0; turn < 2; side = !side, turn++) {
        uint8_t *at =
            put_long_packet(say(conversation, side, 1200, true), INITIAL, ids[!side], ids[side], 150);
        put_short_header(put_long_packet(at, QUIC_HANDSHAKE, ids[!side], ids[side], 800), ids[!side]);
    }
    end_handshake(conversation);
    for (uint32_t sent = 0; sent < ciphertext; sent += 1200) {
        enum side side = sent % 4800 ? SERVER : CLIENT;
        put_short_header(say(conversation, side, side == SERVER ? 1200 : 45, false), ids[!side]);
    }
    *put_long_packet(say(conversation, SERVER, 200, true), QUIC_HANDSHAKE, ids[CLIENT], ids[SERVER], 50) = 0;
}

void conversation_make(struct conversation *conversation, enum kind kind, uint64_t seed, uint32_t ciphertext,
                       bool ends_in_cleartext)
{
    conversation->kind = kind;
    conversation->random = seed;
    conversation->write_count = 0;
    for (enum side side = CLIENT; side <= SERVER; side++) {
        conversation->streams[side].length = 0;
        /* Often the sequence numbers wrap around within the connection. */
        conversation->streams[side].first_sequence = -below(conversation, 1u << below(conversation, 32));
    }
    (kind == QUIC ? make_quic : kind == SSH ? make_ssh : make_tls)(conversation, ciphertext);
    for (unsigned turn = 0; ends_in_cleartext && kind != SSH && turn < 40; turn++)
        fill_with_text(say(conversation, turn % 2, 1000, true), 1000);
}

void conversation_speak_text(struct conversation *conversation, enum side side)
{
    fill_with_text(conversation->streams[side].bytes, conversation->streams[side].length);
}

void conversation_echo(struct conversation *conversation, enum side part)
{
    static struct write said[MOST_WRITES];
    unsigned count = 0;
    for (unsigned i = 0; i < conversation->write_count; i++)
        for (enum side side = CLIENT; conversation->writes[i].side == part && side <= SERVER; side++)
            said[count++] = (struct write){side, conversation->writes[i].start, conversation->writes[i].end};
    memcpy(conversation->writes, said, count * sizeof *said);
    conversation->write_count = count;
    conversation->streams[!part].length = conversation->streams[part].length;
    memcpy(conversation->streams[!part].bytes, conversation->streams[part].bytes,
           conversation->streams[part].length);
}
