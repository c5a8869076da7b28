/* The helpers that work on a set of a burst's frames. */
#include "buffer/arrival.h"
#include "harness.h"
#include "unit.h"

static uint8_t noise[HG_MAX_FRAME + HG_BURST];
static struct rte_mbuf *frames[HG_BURST], *copies[HG_BURST];
static uint64_t long_frames;

static int make_frames(void **state)
{
    (void)state;
    static const uint32_t lengths[] = {1,           31, 32, 33, 64, 65, HG_BUFFER_ROOM, HG_BUFFER_ROOM + 1,
                                       HG_MAX_FRAME};
    for (uint64_t i = 0, seed = 1; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_next(&seed);
    for (uint32_t i = 0; i < HG_BURST; i++) {
        frames[i] = harness_buffer(noise + i, lengths[i % RTE_DIM(lengths)]);
        hg_stamp(frames[i], (struct hg_stamp){.seconds = 1 + i});
        long_frames |= frames[i]->pkt_len > HG_BUFFER_ROOM ? hg_bit(i) : 0;
    }
    return 0;
}

static int free_frames(void **state)
{
    (void)state;
    rte_pktmbuf_free_bulk(frames, HG_BURST);
    return 0;
}

/* Copies the set, checks and frees the copies, and returns the frames that got none. */
static uint64_t copy(uint64_t set)
{
    const struct hg_pools pools = harness_pools();
    const unsigned in_use = harness_buffers_in_use();
    const uint64_t failed = hg_buffers_copy(&pools, frames, set, copies);
    HG_FOR_EACH_FRAME (i, set & ~failed) {
        assert_ptr_equal(copies[i]->pool, frames[i]->pool);
        assert_int_equal(copies[i]->pkt_len, frames[i]->pkt_len);
        assert_int_equal(copies[i]->data_len, frames[i]->pkt_len);
        assert_memory_equal(hg_bytes(copies[i]), noise + i, frames[i]->pkt_len);
        assert_int_equal(hg_stamp_of(copies[i])->seconds, 1 + i);
        rte_pktmbuf_free(copies[i]);
    }
    assert_int_equal(harness_buffers_in_use(), in_use);
    return failed;
}

/* The same, while the pool has only so many buffers left. */
static uint64_t copy_with_only(struct rte_mempool *pool, unsigned left)
{
    static struct rte_mbuf *taken[HARNESS_BUFFERS];
    unsigned count = 0;
    while ((taken[count] = rte_pktmbuf_alloc(pool)))
        count++;
    rte_pktmbuf_free_bulk(taken, left);
    const uint64_t failed = copy(UINT64_MAX);
    rte_pktmbuf_free_bulk(taken + left, count - left);
    return failed;
}

static void frames_of_every_length_are_copied(void **state)
{
    (void)state;
    assert_int_equal(copy(0), 0);
    assert_int_equal(copy(UINT64_MAX), 0);
    for (uint64_t round = 0, seed = 1; round < 100; round++)
        assert_int_equal(copy(random_next(&seed)), 0);
}

static void an_empty_pool_fails_only_its_own_frames(void **state)
{
    (void)state;
    assert_int_equal(copy_with_only(harness_pools().jumbo, 0), long_frames);
    assert_int_equal(copy_with_only(harness_pools().plain, 0), ~long_frames);
    const uint64_t failed = copy_with_only(harness_pools().plain, 5);
    assert_int_equal(failed & long_frames, 0);
    assert_int_equal(hg_count_frames(~long_frames & ~failed), 5);
}

static void frames_are_found_by_any_of_their_traits(void **state)
{
    (void)state;
    static struct hg_burst burst;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 4096; round++) {
        const uint8_t wanted = (uint8_t)round;
        const uint64_t set = random_next(&seed) >> random_below(&seed, HG_BURST);
        uint64_t expected = 0;
        for (size_t i = 0; i < HG_BURST; i++) {
            burst.traits[i] = (uint8_t)random_next(&seed);
            expected |= burst.traits[i] & wanted ? hg_bit(i) : 0;
        }
        assert_int_equal(hg_frames_with_trait(&burst, set, wanted), expected & set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_every_length_are_copied),
        cmocka_unit_test(an_empty_pool_fails_only_its_own_frames),
        cmocka_unit_test(frames_are_found_by_any_of_their_traits),
    };
    return cmocka_run_group_tests(tests, make_frames, free_frames);
}
