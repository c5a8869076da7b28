#include <math.h>
#include <stdio.h>

#include "balance/health.h"
#include "balance/load.h"
#include "base/text.h"
#include "packet/key.h"
#include "unit.h"

#define PAIRS 100000

enum population { ANY_HOSTS, ONE_SLASH_24, ONE_SLASH_64, POPULATIONS };

static uint64_t keys[POPULATIONS][PAIRS];
static unsigned key_counts[POPULATIONS];

static void add_key(enum population population, const uint8_t *addresses, uint8_t width)
{
    static const struct hg_home home;
    struct hg_tuple tuple = {.addresses = addresses, .width = width};
    keys[population][key_counts[population]++] = hg_key_hash(HG_KEY_PAIR, &tuple, NULL, &home);
}

static int make_keys(void **state)
{
    (void)state;
    for (uint64_t i = 0, seed = 1; i < PAIRS; i++) {
        uint64_t addresses = random_next(&seed);
        add_key(ANY_HOSTS, (const uint8_t *)&addresses, HG_IPV4);
    }
    for (unsigned a = 0; a < 447; a++) {
        for (unsigned b = 0; b < a; b++) {
            uint8_t four[] = {10, 1, 2, (uint8_t)a, 10, 1, 2, (uint8_t)b};
            uint8_t six[32] = {0x20, 0x01, 0x0d, 0xb8, [14] = (uint8_t)(a >> 8), (uint8_t)a,
                               0x20, 0x01, 0x0d, 0xb8, [30] = (uint8_t)(b >> 8), (uint8_t)b};
            if (a < 256)
                add_key(ONE_SLASH_24, four, HG_IPV4);
            add_key(ONE_SLASH_64, six, HG_IPV6);
        }
    }
    return 0;
}

static void add(struct hg_rendezvous *rendezvous, unsigned sensor, unsigned weight, uint64_t salt)
{
    char identity[32];
    snprintf(identity, sizeof identity, "pcap:sensor-%u.pcap", sensor);
    hg_rendezvous_add(rendezvous, (uint8_t)sensor, identity, weight, salt);
}

static struct hg_rendezvous rendezvous_of(unsigned sensors, unsigned weights, uint64_t salt)
{
    struct hg_rendezvous rendezvous = {0};
    for (unsigned sensor = 0; sensor < sensors; sensor++)
        add(&rendezvous, sensor, 1 + sensor % weights, salt);
    return rendezvous;
}

static void assert_share(unsigned got, unsigned of, double share)
{
    double allowed = fmax(0.05 * of * share, 4 * sqrt(of * share * (1 - share)));
    if (fabs(got - of * share) > allowed)
        fail_msg("%u of %u, where %.0f give or take %.0f was due", got, of, of * share, allowed);
}

static void check_shares(enum population population, unsigned sensors, unsigned weights)
{
    struct hg_rendezvous rendezvous = rendezvous_of(sensors, weights, 0);
    unsigned got[HG_MAX_SENSORS] = {0}, total = 0;
    for (unsigned i = 0; i < key_counts[population]; i++)
        got[hg_rendezvous_pick(&rendezvous, keys[population][i])]++;
    for (unsigned sensor = 0; sensor < sensors; sensor++)
        total += 1 + sensor % weights;
    for (unsigned sensor = 0; sensor < sensors; sensor++)
        assert_share(got[sensor], key_counts[population], (1.0 + sensor % weights) / total);
}

/* Chance alone puts one share in 16,000 beyond four deviations, so other names or hosts may show one. */
static void each_sensor_gets_its_weights_share(void **state)
{
    (void)state;
    for (enum population population = 0; population < POPULATIONS; population++) {
        for (unsigned sensors = 2; sensors <= 64; sensors++) {
            check_shares(population, sensors, 1);
            check_shares(population, sensors, 3);
        }
    }
    check_shares(ANY_HOSTS, HG_MAX_SENSORS, 1);
}

static void a_change_moves_keys_only_to_or_from_that_sensor(void **state)
{
    (void)state;
    struct hg_rendezvous four = rendezvous_of(4, 1, 0), five = rendezvous_of(5, 1, 0), heavier = four,
                         backwards = {0};
    add(&heavier, 4, 4, 0);
    for (unsigned sensor = 5; sensor-- > 0;)
        add(&backwards, sensor, 1, 0);

    unsigned moved = 0, moved_to_heavier = 0;
    for (unsigned i = 0; i < PAIRS; i++) {
        uint64_t key = keys[ANY_HOSTS][i];
        uint8_t before = hg_rendezvous_pick(&four, key), after = hg_rendezvous_pick(&five, key);
        assert_true(after == before || after == 4);
        assert_true(hg_rendezvous_pick(&heavier, key) == after || hg_rendezvous_pick(&heavier, key) == 4);
        assert_int_equal(hg_rendezvous_pick(&backwards, key), after);
        moved += after != before;
        moved_to_heavier += hg_rendezvous_pick(&heavier, key) == 4;
    }
    assert_share(moved, PAIRS, 0.2);
    assert_share(moved_to_heavier, PAIRS, 0.5);
}

static void an_agent_spreads_evenly_what_its_daemon_chose_by_the_same_names(void **state)
{
    (void)state;
    struct hg_rendezvous daemon = rendezvous_of(4, 1, 0), agent = rendezvous_of(4, 1, 1);
    unsigned got[4][4] = {0};
    for (unsigned i = 0; i < PAIRS; i++)
        got[hg_rendezvous_pick(&daemon, keys[ANY_HOSTS][i])]
           [hg_rendezvous_pick(&agent, keys[ANY_HOSTS][i])]++;
    for (unsigned i = 0; i < 16; i++)
        assert_share(got[i / 4][i % 4], PAIRS, 1.0 / 16);
}

/* Daemons of different versions must agree. */
static void placement_never_changes(void **state)
{
    (void)state;
    struct hg_rendezvous rendezvous = rendezvous_of(10, 3, 0);
    char picks[25] = "";
    for (unsigned i = 0; i < sizeof picks - 1; i++)
        picks[i] = (char)('0' + hg_rendezvous_pick(&rendezvous, hg_scramble(i + 1)));
    assert_string_equal(picks, "226758145255270158755708");
}

static void balanced_placement_takes_turns_follows_weights_and_forgets(void **state)
{
    (void)state;
    static struct hg_load load;
    struct hg_rendezvous equal = rendezvous_of(3, 1, 0), weighted = rendezvous_of(3, 3, 0);
    unsigned got[3] = {0};
    for (unsigned i = 0; i < 30; i++)
        got[hg_load_pick(&load, &equal)]++;
    assert_memory_equal(got, ((unsigned[]){10, 10, 10}), sizeof got);

    for (unsigned i = 0; i < 600; i++)
        load.sent[hg_load_pick(&load, &weighted)]++;
    assert_memory_equal(load.sent, ((uint64_t[]){100, 200, 300}), 3 * sizeof(uint64_t));

    load.sent_by_others[0] = 1000000;
    hg_load_decay(&load, 2 * HG_SECOND);
    assert_int_equal(hg_load_pick(&load, &equal), 1);
    hg_load_decay(&load, 100 * HG_SECOND);
    load.sent[1]++;
    load.sent[2]++;
    assert_int_equal(hg_load_pick(&load, &equal), 0);
}

/* Fails once, and returns the milliseconds until it is up again. */
static uint64_t fail_and_recover(struct hg_health *health, uint64_t *now)
{
    assert_true(hg_health_update(health, false, *now));
    uint64_t start = *now;
    while (!hg_health_update(health, true, *now))
        *now += HG_MILLISECOND;
    return (*now - start) / HG_MILLISECOND;
}

static void a_flapping_sensor_waits_longer_until_it_has_been_calm(void **state)
{
    (void)state;
    static const uint64_t waits[] = {0, 250, 500, 1000, 2000, 4000, 4000};
    struct hg_health health = {0};
    uint64_t now = 100 * HG_SECOND;
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        assert_int_equal(fail_and_recover(&health, &now), waits[i]);
    now += 61 * HG_SECOND;
    assert_int_equal(fail_and_recover(&health, &now), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_sensor_gets_its_weights_share),
        cmocka_unit_test(a_change_moves_keys_only_to_or_from_that_sensor),
        cmocka_unit_test(an_agent_spreads_evenly_what_its_daemon_chose_by_the_same_names),
        cmocka_unit_test(placement_never_changes),
        cmocka_unit_test(balanced_placement_takes_turns_follows_weights_and_forgets),
        cmocka_unit_test(a_flapping_sensor_waits_longer_until_it_has_been_calm),
    };
    return cmocka_run_group_tests(tests, make_keys, NULL);
}
