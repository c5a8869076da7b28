/* Seeded properties of following TLS, SSH and QUIC. The system tests have real programs' traffic. */
#include <string.h>

#include "mirror.h"
#include "unit.h"

enum { SEEDS = 150, SHORT = 60000, LONG = 900000 };

static struct conversation conversation;

struct network {
    uint64_t random;
    unsigned spared;  /* the first so many packets */
    uint32_t one_in;  /* 0 for a perfect network */
    enum mishap only; /* or NO_MISHAP for any */
};

static enum mishap next_mishap(void *context, uint8_t *strength)
{
    struct network *network = context;
    *strength = (uint8_t)random_next(&network->random);
    if (network->spared) {
        network->spared--;
        return NO_MISHAP;
    }
    if (!network->one_in || random_below(&network->random, network->one_in))
        return NO_MISHAP;
    return network->only ? network->only : 1 + random_below(&network->random, MISHAP_COUNT - 1);
}

static struct outcome run(struct network network)
{
    struct outcome outcome = mirror(&conversation, next_mishap, &network);
    if (outcome.fault)
        fail_msg("kind %d: %s", conversation.kind, outcome.fault);
    return outcome;
}

static void assert_share_shunted(struct network network, unsigned least_percent)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        for (network.random = 0; network.random < 4; network.random++) {
            conversation_make(&conversation, kind, network.random, LONG, false);
            struct outcome outcome = run(network);
            assert_in_range(100 * outcome.shunted / outcome.sent, least_percent, 99);
        }
    }
}

static void the_ciphertext_of_every_kind_goes(void **state)
{
    (void)state;
    assert_share_shunted((struct network){0}, 95);
}

static void tiny_segments_and_repeats_are_followed(void **state)
{
    (void)state;
    assert_share_shunted((struct network){.one_in = 2, .only = TINY}, 94);
    assert_share_shunted((struct network){.spared = 2, .one_in = 3, .only = REPEATED_IN_PART}, 90);
}

static void records_are_found_again_after_loss(void **state)
{
    (void)state;
    assert_share_shunted((struct network){.spared = 60, .one_in = 100}, 85);
}

static void no_mishap_hides_what_a_sensor_needs(void **state)
{
    (void)state;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        unsigned shunting_runs = 0;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            conversation_make(&conversation, kind, seed, SHORT, seed % 2);
            for (enum mishap only = NO_MISHAP; only < MISHAP_COUNT; only++)
                shunting_runs += run((struct network){seed, seed % 3 * 15, 2 + seed % 20, only}).shunted > 0;
        }
        if (shunting_runs < SEEDS * MISHAP_COUNT / 2)
            fail_msg("kind %d: only %u runs shunted anything", kind, shunting_runs);
    }
}

static void one_side_alone_gets_nothing_shunted(void **state)
{
    (void)state;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            conversation_make(&conversation, kind, seed, SHORT, false);
            (seed & 2 ? conversation_echo : conversation_speak_text)(&conversation, seed & 1);
            assert_int_equal(run((struct network){0}).shunted_packets, 0);
            assert_int_equal(run((struct network){.random = seed, .one_in = 5}).shunted_packets, 0);
        }
    }
}

static void ssh_that_may_have_no_cipher_passes_whole(void **state)
{
    (void)state;
    static const char *const offers[] = {"none", "none,aes128-ctr", "aes128-ctr,non,none", "a,none,b"};
    for (uint64_t seed = 0; seed < 16; seed++) {
        const char **offer = &conversation.ciphers[seed & 1][seed >> 1 & 1];
        *offer = offers[seed >> 2];
        conversation_make(&conversation, SSH, seed, SHORT, false);
        *offer = NULL;
        assert_int_equal(run((struct network){0}).shunted_packets, 0);
        assert_int_equal(run((struct network){.random = seed, .one_in = 1, .only = TINY}).shunted_packets, 0);
    }
}

/* A QUIC connection that is being shunted, and whose client has an empty ID. The server is direction 1. */
static struct hg_follower quic_without_id(void)
{
    for (uint64_t seed = 0;; seed++) {
        struct hg_follower follower = {0};
        conversation_make(&conversation, QUIC, seed, SHORT, false);
        for (unsigned i = 0; i < conversation.write_count; i++) {
            struct write write = conversation.writes[i];
            struct hg_payload datagram = {.bytes = conversation.streams[write.side].bytes + write.start,
                                          .length = write.end - write.start};
            hg_follow_udp(&follower, write.side, &datagram);
        }
        assert_int_equal(follower.stage, HG_STAGE_CIPHERTEXT);
        if (follower.quic[CLIENT].id_length == 0)
            return follower;
    }
}

/* Sends a datagram from the server that starts so and goes on at random. Returns whether it was shunted. */
static bool send_datagram(struct hg_follower *follower, const char *start, size_t length, uint64_t *random)
{
    uint64_t words[12];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = random_next(random);
    struct hg_payload datagram = {.bytes = memcpy(words, start, length), .length = sizeof words};
    return hg_follow_udp(follower, SERVER, &datagram);
}

#define BYTES(text) text, sizeof(text) - 1

static void other_protocols_on_the_ports_of_quic_pass(void **state)
{
    (void)state;
    static const struct {
        const char *start;
        size_t length;
    } others[] = {
        {BYTES("\x01\x01\x01\x4c\x21\x12\xa4\x42")}, /* STUN */
        {BYTES("\x52\x34\x81\x80\0\1\0\1\0\0\0\0")}, /* DNS */
        {BYTES("\x16\xfe\xfd\0\0\0\0\0\0\0\1")},     /* DTLS */
        {BYTES("\x80\x60\x12\x34\x56\x78\x9a\xbc")}, /* RTP */
        {BYTES("Grüße aus Köln: this text has a few letters that are not in ASCII.")},
        {BYTES("Ok: этот текст написан почти весь кириллицей")},
    };
    const struct hg_follower finished = quic_without_id();
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        struct hg_follower follower = finished;
        unsigned shunted = 0;
        for (unsigned count = 1; count <= 100000; count++) {
            shunted += send_datagram(&follower, BYTES("\x41"), &random);
            assert_false(count % 50 == 0 &&
                         send_datagram(&follower, others[i].start, others[i].length, &random));
        }
        assert_in_range(shunted, 99500, 100000);
        for (unsigned count = 0; count < 6; count++)
            assert_false(send_datagram(&follower, others[i].start, others[i].length, &random));
        assert_int_equal(follower.stage, HG_STAGE_WHOLE);
    }
}

/* Sends the conversation's writes whole, and returns how many were shunted. */
static unsigned send_writes(struct hg_follower *follower)
{
    unsigned shunted = 0;
    uint32_t sent[2] = {0};
    for (const struct write *write = conversation.writes;
         write < conversation.writes + conversation.write_count; write++) {
        struct hg_payload segment = {conversation.streams[write->side].bytes + write->start,
                                     write->end - write->start, write->start, sent[!write->side], HG_TCP_ACK};
        shunted += hg_follow_tcp(follower, write->side, &segment);
        sent[write->side] = write->end;
    }
    return shunted;
}

static void send_syn(struct hg_follower *follower, enum side side)
{
    struct hg_payload syn = {.sequence = UINT32_MAX,
                             .tcp_flags = HG_TCP_SYN | (side == SERVER ? HG_TCP_ACK : 0)};
    assert_false(hg_follow_tcp(follower, side, &syn));
}

static void each_stream_needs_its_own_syn_in_either_order(void **state)
{
    (void)state;
    conversation_make(&conversation, TLS_13, 1, SHORT, false);
    for (enum side first = CLIENT; first <= SERVER; first++) {
        struct hg_follower follower = {0};
        send_syn(&follower, first);
        assert_int_equal(send_writes(&follower), 0);
        send_syn(&follower, first);
        send_syn(&follower, !first);
        assert_int_not_equal(send_writes(&follower), 0);
        send_syn(&follower, first);
        assert_int_equal(send_writes(&follower), 0);
    }
}

static void what_passes_after_a_loss_is_acknowledged_too(void **state)
{
    (void)state;
    static const uint8_t text[] = "no record starts here";
    struct hg_follower follower = {0};
    conversation_make(&conversation, TLS_13, 1, SHORT, false);
    send_syn(&follower, CLIENT);
    send_syn(&follower, SERVER);
    send_writes(&follower);
    uint32_t after_gap = conversation.streams[SERVER].length + 1000;
    struct hg_payload data = {text, sizeof text, after_gap, 0, HG_TCP_ACK};
    struct hg_payload ack = {.acknowledgement = after_gap + sizeof text, .tcp_flags = HG_TCP_ACK};
    assert_false(hg_follow_tcp(&follower, SERVER, &data));
    assert_false(hg_follow_tcp(&follower, CLIENT, &ack));
}

static void a_stream_of_many_gigabytes_stays_shunted(void **state)
{
    (void)state;
    static const uint8_t record[5 + 16384] = {23, 3, 3, 0x40, 0};
    for (enum kind kind = TLS_13; kind <= SSH; kind += SSH - TLS_13) {
        struct hg_follower follower = {0};
        conversation_make(&conversation, kind, 1, SHORT, false);
        send_syn(&follower, CLIENT);
        send_syn(&follower, SERVER);
        send_writes(&follower);
        struct hg_payload data = {record, sizeof record, conversation.streams[SERVER].length, 0, HG_TCP_ACK};
        for (uint64_t sent = 0; sent < UINT64_C(10) << 30; sent += sizeof record) {
            assert_true(hg_follow_tcp(&follower, SERVER, &data));
            struct hg_payload ack = {.acknowledgement = data.sequence += sizeof record,
                                     .tcp_flags = HG_TCP_ACK};
            assert_true(hg_follow_tcp(&follower, CLIENT, &ack));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ciphertext_of_every_kind_goes),
        cmocka_unit_test(tiny_segments_and_repeats_are_followed),
        cmocka_unit_test(records_are_found_again_after_loss),
        cmocka_unit_test(no_mishap_hides_what_a_sensor_needs),
        cmocka_unit_test(one_side_alone_gets_nothing_shunted),
        cmocka_unit_test(ssh_that_may_have_no_cipher_passes_whole),
        cmocka_unit_test(other_protocols_on_the_ports_of_quic_pass),
        cmocka_unit_test(each_stream_needs_its_own_syn_in_either_order),
        cmocka_unit_test(what_passes_after_a_loss_is_acknowledged_too),
        cmocka_unit_test(a_stream_of_many_gigabytes_stays_shunted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
