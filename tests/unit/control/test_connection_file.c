#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/connection_file.h"
#include "unit.h"

static char path[] = "/tmp/headgate-connections-XXXXXX";
static uint64_t signatures[] = {1, UINT64_MAX, 0x0a0a0a0a0a0a0a0a};
static const struct hg_connection_list saved = {
    .identity = "ring:two words",
    .expiry = 1800000000000,
    .secret = {{0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 0x94d049bb133111eb, 0xd6e8feb86659fd93}},
    .count = sizeof signatures / sizeof *signatures,
    .signatures = signatures,
};

static int make_file(void **state)
{
    (void)state;
    return close(mkstemp(path));
}

static int remove_file(void **state)
{
    (void)state;
    return unlink(path);
}

static void expect_saved_list(void *taken, const struct hg_connection_list *list)
{
    assert_string_equal(list->identity, saved.identity);
    assert_int_equal(list->expiry, saved.expiry);
    assert_memory_equal(&list->secret, &saved.secret, sizeof saved.secret);
    assert_int_equal(list->count, saved.count);
    assert_memory_equal(list->signatures, signatures, sizeof signatures);
    free(list->signatures);
    *(bool *)taken = true;
}

static bool is_taken(void)
{
    bool taken = false;
    const char *damage = hg_connection_file_read(path, expect_saved_list, &taken);
    assert_true(taken == !damage);
    return taken;
}

static void a_list_comes_back_as_it_was_or_is_reported(void **state)
{
    (void)state;
    assert_int_equal(hg_connection_file_write(path, &saved, 1), 0);
    assert_true(is_taken());
    int file = open(path, O_RDWR | O_CLOEXEC);
    for (uint8_t byte; read(file, &byte, 1) == 1;) {
        off_t at = lseek(file, 0, SEEK_CUR) - 1;
        for (unsigned bit = 0; bit < 8; bit++) {
            assert_int_equal(pwrite(file, &(uint8_t){byte ^ 1u << bit}, 1, at), 1);
            is_taken();
        }
        assert_int_equal(pwrite(file, &byte, 1, at), 1);
    }
    close(file);
}

static void only_its_owner_can_read_it(void **state)
{
    (void)state;
    struct stat status;
    assert_int_equal(chmod(path, 0666), 0);
    assert_int_equal(hg_connection_file_write(path, &saved, 1), 0);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & (S_IRWXG | S_IRWXO), 0);
}

static void a_list_that_no_table_could_hold_is_not_read(void **state)
{
    (void)state;
    FILE *file = fopen(path, "we");
    fputs("headgate connections 1\n0 1 100000000000 1 2 3 4 ring:a\n", file);
    fclose(file);
    assert_int_equal(truncate(path, 1LL << 40), 0);
    assert_false(is_taken());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_comes_back_as_it_was_or_is_reported),
        cmocka_unit_test(only_its_owner_can_read_it),
        cmocka_unit_test(a_list_that_no_table_could_hold_is_not_read),
    };
    return cmocka_run_group_tests(tests, make_file, remove_file);
}
