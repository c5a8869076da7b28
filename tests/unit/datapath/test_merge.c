/* Two queues of stamped frames, read in bursts of random sizes, with and without vectors. */
#include "base/vectors.h"
#include "buffer/arrival.h"
#include "datapath/merge.h"
#include "harness.h"
#include "unit.h"

enum { QUEUES = 2, FRAMES = 3000, FULL_READ = 16, SEEDS = 20 };

static uint64_t random_state;
static struct {
    struct rte_mbuf *frames[FRAMES];
    unsigned count, read, given;
} queues[QUEUES];

static unsigned below(unsigned limit)
{
    return random_below(&random_state, limit);
}

static struct hg_burst_read read_queue(void *context __rte_unused, unsigned queue,
                                       struct rte_mbuf *frames[HG_BURST])
{
    unsigned wanted = FULL_READ + below(HG_BURST - FULL_READ + 1), count = 0;
    while (count < wanted && queues[queue].read < queues[queue].count)
        frames[count++] = queues[queue].frames[queues[queue].read++];
    return (struct hg_burst_read){count, count};
}

/* Each stamp is off by up to the jitter. One queue may get most of the frames, and some have equal times. */
static void fill_queues(unsigned jitter)
{
    memset(queues, 0, sizeof queues);
    uint64_t time = UINT64_C(1800000000) * HG_SECOND - FRAMES / 2;
    const unsigned share = 1 + below(15);
    for (unsigned i = 0; i < FRAMES; i++) {
        const uint8_t queue = below(16) < share;
        struct rte_mbuf *frame = queues[queue].frames[queues[queue].count++] = harness_buffer(&queue, 1);
        time += below(3);
        hg_stamp(frame, hg_stamp_at(time + below(jitter + 1)));
    }
}

/* Returns how often a frame came after a later one. */
static unsigned merge_all(void)
{
    struct hg_queue_reader readers[QUEUES] = {{.read = read_queue}, {.read = read_queue, .number = 1}};
    struct hg_merge *merge = hg_merge_create(readers, QUEUES);
    struct rte_mbuf *frames[HG_BURST];
    uint64_t latest = 0;
    unsigned out_of_order = 0;
    for (struct hg_burst_read read; (read = hg_merge_read(merge, 0, frames)).count || read.taken;) {
        for (unsigned i = 0; i < read.count; i++) {
            const uint8_t queue = *hg_bytes(frames[i]);
            assert_ptr_equal(frames[i], queues[queue].frames[queues[queue].given++]);
            out_of_order += hg_arrived_at(frames[i]) < latest;
            latest = hg_arrived_at(frames[i]);
        }
        rte_pktmbuf_free_bulk(frames, read.count);
    }
    assert_int_equal(queues[0].given + queues[1].given, FRAMES);
    free(merge);
    return out_of_order;
}

static void merge_with_jitter(unsigned jitter)
{
    const bool has_vectors = hg_wide_vectors;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        random_state = seed;
        hg_wide_vectors = has_vectors && seed % 2;
        fill_queues(jitter);
        assert_int_equal(merge_all() != 0, jitter != 0);
    }
    hg_wide_vectors = has_vectors;
}

static void frames_come_in_the_order_of_their_stamps(void **state __rte_unused)
{
    merge_with_jitter(0);
}

static void a_queue_keeps_its_order_even_if_its_stamps_do_not(void **state __rte_unused)
{
    merge_with_jitter(40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_come_in_the_order_of_their_stamps),
        cmocka_unit_test(a_queue_keeps_its_order_even_if_its_stamps_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
