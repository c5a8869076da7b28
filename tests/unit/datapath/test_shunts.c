/* The table of shunts on request, against a plain array. */
#include "flow/shunts.h"
#include "unit.h"

static uint8_t match(const struct hg_shunts *shunts, uint64_t signature)
{
    return hg_shunts_match(shunts, (struct hg_shunt_keys){signature, HG_GOLDEN});
}

/* The signatures share a few buckets, among them the last, so that most entries lie beyond their own. */
static void it_agrees_with_an_array_and_owns_up_to_every_change(void **state)
{
    (void)state;
    enum { SIGNATURES = 200 };
    struct hg_shunt_table *table = hg_shunt_table_create();
    struct hg_shunts shunts = {table, hg_shunt_table_advance(table), {1 << 0 | 1 << 3, 1 << 0 | 1 << 15}};
    uint64_t random = 1, signatures[SIGNATURES];
    unsigned scopes[SIGNATURES] = {0};
    for (unsigned i = 0; i < SIGNATURES; i++)
        signatures[i] =
            ((uint64_t)random_below(&random, 4) - 2) << 46 | (random_next(&random) >> 34) << 16 | i;

    for (unsigned step = 0; step < 5000; step++) {
        unsigned chosen = random_below(&random, SIGNATURES), scope = (unsigned[]){0, 3, 15}[step % 3];
        bool shunted = random_below(&random, 3) == 0, changes = (scopes[chosen] >> scope & 1) != shunted;
        uint32_t before = shunts.generation;
        scopes[chosen] ^= (unsigned)changes << scope;
        hg_shunt_table_set(table, signatures[chosen], scope, shunted);
        shunts.generation = hg_shunt_table_advance(table);
        for (unsigned i = 0; i < SIGNATURES; i++) {
            assert_int_equal(match(&shunts, signatures[i]),
                             (scopes[i] & shunts.scopes[0] ? 1 : 0) | (scopes[i] & shunts.scopes[1] ? 2 : 0));
            struct hg_shunt_keys keys = {step % 2 ? signatures[i] : HG_GOLDEN,
                                         step % 2 ? HG_GOLDEN : signatures[i]};
            assert_int_equal(hg_shunts_may_have_changed(&shunts, keys, before), changes && i == chosen);
        }
    }
    hg_shunt_table_free(table);
}

static void it_holds_as_many_as_there_can_be(void **state)
{
    (void)state;
    struct hg_shunt_table *table = hg_shunt_table_create();
    struct hg_shunts shunts = {.table = table, .scopes = {1}};
    for (uint64_t i = 0; i < HG_MAX_SHUNTS; i++)
        hg_shunt_table_set(table, hg_scramble(2 * i + 1), 0, true);
    for (uint64_t i = 1; i < 2 * HG_MAX_SHUNTS; i++)
        assert_int_equal(match(&shunts, hg_scramble(i)), i % 2);
    hg_shunt_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_an_array_and_owns_up_to_every_change),
        cmocka_unit_test(it_holds_as_many_as_there_can_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
