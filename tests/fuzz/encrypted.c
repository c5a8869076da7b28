/*
 * Following TLS, SSH and QUIC. Input: a conversation's kind, its seed and who misbehaves; two bytes for the
 * mishap of each packet; and as a second part, the changes that a misbehaving side makes to what it says.
 */
#include "fuzz.h"
#include "mirror.h"

enum play { HONEST, CLIENT_ALONE, SERVER_ALONE, ECHOED, BOTH_LIE, PLAY_COUNT };

enum { CIPHERTEXT = 40000 };

static struct conversation conversation;

void fuzz_set_up(void)
{
}

static enum mishap next_mishap(void *rest, uint8_t *strength)
{
    enum mishap mishap = fuzz_byte(rest) % MISHAP_COUNT;
    *strength = fuzz_byte(rest);
    return mishap;
}

/* Each change names a write, a place near its start, where the headers are, and a byte. */
static void change_bytes(struct fuzz_bytes changes)
{
    while (changes.size) {
        const struct write *write = &conversation.writes[fuzz_byte(&changes) % conversation.write_count];
        uint32_t place = write->start + fuzz_byte(&changes) % (write->end - write->start);
        conversation.streams[write->side].bytes[place] = fuzz_byte(&changes);
    }
}

void fuzz_run(struct fuzz_bytes input)
{
    enum kind kind = fuzz_byte(&input) % KIND_COUNT;
    uint8_t seed = fuzz_byte(&input);
    enum play play = fuzz_byte(&input) % PLAY_COUNT;
    struct fuzz_bytes mishaps = fuzz_part(&input);
    conversation_make(&conversation, kind, seed, CIPHERTEXT, seed & 1);
    if (play != HONEST)
        change_bytes(input);
    if (play == CLIENT_ALONE || play == SERVER_ALONE)
        conversation_speak_text(&conversation, play == CLIENT_ALONE ? SERVER : CLIENT);
    if (play == ECHOED)
        conversation_echo(&conversation, seed >> 1 & 1);

    struct outcome outcome = mirror(&conversation, next_mishap, &mishaps);
    if (play == HONEST)
        fuzz_check(!outcome.fault);
    else if (play != BOTH_LIE)
        fuzz_check(outcome.shunted_packets == 0);
}
