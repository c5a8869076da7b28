#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "control/journal.h"
#include "unit.h"

enum { KEYS = 500 };

static char folder[] = "/tmp/headgate-journal-XXXXXX";

static int enter_folder(void **state)
{
    (void)state;
    return !mkdtemp(folder) || chdir(folder);
}

static int leave_folder(void **state)
{
    (void)state;
    unlink("state");
    return rmdir(folder);
}

static bool note_record(void *context, struct hg_journal_record record)
{
    uint64_t *expiries = context, key = strtoul(record.key, NULL, 10);
    assert_in_range(key, 0, KEYS - 1);
    assert_int_equal(expiries[key], 0);
    expiries[key] = record.expiry;
    return true;
}

static void the_last_change_of_each_key_survives_and_the_file_stays_small(void **state)
{
    (void)state;
    uint64_t expected[KEYS] = {0}, later = hg_journal_now() + 3600000, step = 0;
    for (unsigned run = 0; run < 4; run++) {
        uint64_t restored[KEYS] = {0};
        struct hg_journal *journal = hg_journal_open("state", note_record, restored);
        assert_memory_equal(restored, expected, sizeof expected);
        for (unsigned i = 0; i < 100000; i++) {
            uint64_t random = hg_scramble(++step), key = random % KEYS;
            const uint64_t expiries[] = {0, 1, later + step, HG_JOURNAL_FOREVER};
            char text[32];
            snprintf(text, sizeof text, "%u with spaces ", (unsigned)key);
            hg_journal_set(journal, (struct hg_journal_record){text, expiries[random >> 62]});
            expected[key] = random >> 63 ? expiries[random >> 62] : 0;
        }
        hg_journal_close(journal);
        struct stat status;
        assert_int_equal(stat("state", &status), 0);
        assert_in_range(status.st_size, 1, 2 << 20);
    }
}

static void await(const struct hg_journal *journal, uint64_t token)
{
    while (!hg_journal_is_past(journal, token))
        usleep(1000);
}

static void set_key(struct hg_journal *journal, uint64_t expected[KEYS], unsigned key, uint64_t expiry)
{
    char text[16];
    snprintf(text, sizeof text, "%u", key);
    await(journal, hg_journal_set(journal, (struct hg_journal_record){text, expected[key] = expiry}));
}

static void a_move_loses_nothing_even_if_it_fails_at_first(void **state)
{
    (void)state;
    uint64_t expected[KEYS] = {0}, restored[KEYS] = {0};
    struct hg_journal *journal = hg_journal_open("first", note_record, restored);
    set_key(journal, expected, 1, HG_JOURNAL_FOREVER);
    set_key(journal, expected, 2, HG_JOURNAL_FOREVER);
    await(journal, hg_journal_move(journal, "missing/second"));
    assert_int_equal(hg_journal_failure(journal), ENOENT);
    set_key(journal, expected, 2, 0);
    set_key(journal, expected, 3, HG_JOURNAL_FOREVER);
    assert_int_equal(access("first", F_OK), 0);

    await(journal, hg_journal_move(journal, "./first"));
    assert_int_equal(hg_journal_failure(journal), 0);
    assert_int_equal(unlink("first"), 0);
    await(journal, hg_journal_move(journal, "third"));
    hg_journal_move(journal, "state");
    hg_journal_close(journal);
    assert_int_not_equal(access("third", F_OK), 0);
    hg_journal_close(hg_journal_open("state", note_record, restored));
    assert_memory_equal(restored, expected, sizeof expected);
}

static void write_state(const char *text, size_t length)
{
    FILE *file = fopen("state", "w");
    assert_non_null(file);
    fwrite(text, 1, length, file);
    fclose(file);
}

/* This text is what version 1 writes, and must always be read. */
#define VERSION_1                                                                                            \
    "headgate state 1\n"                                                                                     \
    "f66f5ddd 18446744073709551615 drain ring:a\n"                                                           \
    "65ca7ada 4102444800000 shunt 10.0.0.1 10.0.0.2 6 80 4000 ids\n"

static void version_1_is_read_and_any_changed_byte_is_noticed(void **state)
{
    (void)state;
    for (size_t at = 0; at < sizeof VERSION_1; at++) {
        char text[] = VERSION_1;
        text[at] ^= 1; /* in the last round, the NUL that is not written */
        write_state(text, sizeof text - 1);
        struct hg_journal_contents contents = hg_journal_read("state");
        bool sound = at == sizeof text - 1, cut = at == sizeof text - 2;
        assert_int_equal(contents.damage == NULL, sound);
        assert_int_equal(contents.count, sound ? 2 : cut);
        hg_journal_contents_free(&contents);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_change_of_each_key_survives_and_the_file_stays_small),
        cmocka_unit_test(a_move_loses_nothing_even_if_it_fails_at_first),
        cmocka_unit_test(version_1_is_read_and_any_changed_byte_is_noticed),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
