/* An lcore leaves a backlog in its input while a reader catches up, but does not wait for a slow one. */
#include "datapath/pacing.h"
#include "unit.h"

enum { DEPTH = 8000, BURST = 64 };

struct outcome {
    unsigned fullest;
    uint64_t paused;
};

/* The lcore reads a burst each microsecond, and the reader takes a frame in so many nanoseconds. */
static struct outcome forward(struct hg_pacing *pacing, uint64_t *now, unsigned backlog, unsigned frame_ns)
{
    struct outcome outcome = {0};
    for (uint64_t work = 0; backlog; *now += HG_MICROSECOND) {
        const unsigned waiting = (unsigned)(work / frame_ns);
        outcome.fullest = waiting > outcome.fullest ? waiting : outcome.fullest;
        if (hg_pacing_pauses(pacing, waiting, DEPTH, *now)) {
            outcome.paused += HG_MICROSECOND;
        } else {
            backlog -= BURST;
            work += (uint64_t)BURST * frame_ns;
        }
        work -= work < HG_MICROSECOND ? work : HG_MICROSECOND;
    }
    return outcome;
}

static void a_backlog_reaches_a_quick_reader_without_crowding_its_queue(void **state)
{
    (void)state;
    struct hg_pacing pacing = {0};
    uint64_t now = HG_MILLISECOND;
    for (unsigned stall = 0; stall < 3; stall++, now += 2 * HG_SECOND)
        assert_in_range(forward(&pacing, &now, 1000 * BURST, 1000).fullest, 1, DEPTH / 2);
}

static void a_slow_reader_causes_one_pause(void **state)
{
    (void)state;
    struct hg_pacing pacing = {0};
    uint64_t now = HG_MILLISECOND;
    assert_int_equal(forward(&pacing, &now, 3000000 * BURST, 100000).paused, HG_LONGEST_PAUSE);
}

static void a_lasting_overload_ends_the_pauses(void **state)
{
    (void)state;
    struct hg_pacing pacing = {0};
    uint64_t now = HG_MILLISECOND;
    assert_in_range(forward(&pacing, &now, 3000000 * BURST, 1000).paused, HG_LONGEST_PAUSE,
                    HG_LONGEST_PACING);
}

static void a_lone_file_is_waited_for_however_slow_its_disk(void **state)
{
    (void)state;
    struct hg_pacing pacing = {.is_unlimited = true};
    uint64_t now = HG_MILLISECOND;
    assert_in_range(forward(&pacing, &now, 1000 * BURST, 100000).fullest, 1, DEPTH / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_reaches_a_quick_reader_without_crowding_its_queue),
        cmocka_unit_test(a_slow_reader_causes_one_pause),
        cmocka_unit_test(a_lone_file_is_waited_for_however_slow_its_disk),
        cmocka_unit_test(a_lasting_overload_ends_the_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
