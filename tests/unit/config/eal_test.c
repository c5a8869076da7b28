#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <rte_malloc.h>

#include "config/paths.h"
#include "eal/eal.h"
#include "eal/plan.h"
#include "fixture.h"

/* Flags and ports; then words that DPDK's arguments, or the refusal, must and must not hold. */
// clang-format off
static const char *const plans[][4] = {
    {"", "0 net_null0", " --no-pci ", "--allow=0"},
    {"", "3B:00.0 1", " --allow=0000:3b:00.0 ", "--no-pci"},
    {"-a 3b:00.0,x=1", "0000:3b:00.0 5e:00.1", " -a 3b:00.0,x=1 --allow=0000:5e:00.1 ", "--allow=0000:3b"},
    {"--allow=pci:0000:3b:00.0", "0", "--allow=pci:", "--no-pci"},
    {"-a auxiliary:mlx5_core.sf.1", "0", " --no-pci ", "--allow=auxiliary"},
    {"-b 3b:00.0", "0", " --no-pci ", "3b"},
    {"--block=3b:00.0 -m 9", "5e:00.0", " -m 9 --allow=0000:5e:00.0 ", "3b"},
    {"--file-prefix -a", "", " --no-pci ", "--file-prefix="},
    {"-b 3b:00.0", "3b:00.0", "-b shuts out the PCI device 0000:3b:00.0", "--allow"},
    {"--no-pci", "3b:00.0", "--no-pci shuts out", "--allow"},
    {"-- -a 3b:00.0", "", "'--' is not an EAL flag", "--no-pci"},
    {"-l 0 1", "", "'1' is not an EAL flag", "--no-pci"},
    {"--newer 7 -m 9", "", " --file-prefix=test_config_eal --newer 7 ", "7 -m"},
    {"--newer=7 -R", "", " --newer=7 -R ", "not an EAL flag"},
    {"-XY 7 -m 9", "", " -XY 7 ", "-XY -XY"},
    {"--newer", "", " --no-pci ", "--newer -"},
    {"-l", "", "-l needs a value", "--no-pci"},
    {"", "", " --lcores=0@", " -l "},
    {"-l3", "", " -l3 ", "--lcores"},
    {"-c 3", "", " -c 3 ", "--lcores"},
    {"", "", " --file-prefix=test_config_eal ", "headgate-agent"},
    {"--proc-type secondary", "", " --file-prefix=headgate-agent ", "--lcores=0@"},
};
// clang-format on

static void only_named_devices_are_allowed(void **state)
{
    (void)state;
    for (size_t i = 0; i < HG_LENGTH(plans); i++) {
        struct hg_strings flags = words_of(plans[i][0]), ports = words_of(plans[i][1]);
        struct hg_eal_plan plan;
        struct hg_error outcome = {0};
        if (hg_eal_plan(flags.items, flags.count, ports.items, ports.count, &plan, &outcome) == 0) {
            char *end = outcome.text;
            for (size_t n = 0; n < plan.arguments.count; n++)
                end = stpcpy(stpcpy(end, plan.arguments.items[n]), " ");
        }
        assert_holds(outcome.text, plans[i][2]);
        assert_null(strstr(outcome.text, plans[i][3]));
        hg_eal_plan_free(&plan);
        hg_strings_clear(&flags);
        hg_strings_clear(&ports);
    }
}

static void a_private_eal_leaves_no_trace(void **state)
{
    (void)state;
    const size_t heap = (size_t)1 << 30;
    cpu_set_t before, after;
    struct rusage usage;
    struct hg_error error;
    setenv("RUNTIME_DIRECTORY", ".", 1);
    sched_getaffinity(0, sizeof before, &before);

    assert_int_equal(hg_eal_start_private(heap, &error), 0);
    assert_non_null(rte_malloc(NULL, heap, 0));

    sched_getaffinity(0, sizeof after, &after);
    getrusage(RUSAGE_SELF, &usage);
    assert_true(CPU_EQUAL(&before, &after));
    assert_in_range(usage.ru_maxrss * 1024, 1, heap / 2);
    /* The fixture made "etc". The EAL must have added nothing beside it or in it. */
    glob_t files;
    assert_int_equal(glob("{*,.[!.]*,etc/*}", GLOB_BRACE, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    assert_string_equal(files.gl_pathv[0], "etc");
    globfree(&files);
    char *path = hg_default_control_path("headgate");
    assert_string_equal(path, "./headgate.sock");
    free(path);

    unsigned short port;
    assert_int_equal(hg_eal_find_port("0", &port, &error), -1);
    assert_holds(error.text, "There are no ports");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_named_devices_are_allowed),
        cmocka_unit_test(a_private_eal_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
