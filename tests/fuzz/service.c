#include "service.h"

#include <err.h>

#include <rte_eth_ring.h>

#include "agents/programs.h"
#include "base/hash.h"
#include "confine.h"
#include "control/dataplane_builder.h"
#include "control/shunt_list.h"
#include "eal/eal.h"

static struct rte_ring *make_port(const char *name)
{
    struct rte_ring *ring = hg_need(rte_ring_create(name, 1024, SOCKET_ID_ANY, 0));
    fuzz_check(rte_eth_from_ring(ring) >= 0);
    return ring;
}

struct hg_control *fuzz_service(enum hg_program program, const char *yaml, struct rte_ring **sent)
{
    static struct hg_control control = {.lock = PTHREAD_MUTEX_INITIALIZER};
    char *arguments[] = {"headgate", "-i", "0", "--flows", "16", "--buffers", "32k", "-c", "service", NULL};
    struct hg_error error;
    if (hg_eal_start_private((size_t)1 << 30, &error))
        errx(1, "%s", error.text);
    *sent = make_port("first");
    make_port("second");
    fuzz_write_text("service", yaml);
    control.reader_programs = hg_reader_programs;
    control.events = hg_need(event_base_new());
    control.readers = hg_readers_open(hg_reader_programs);
    control.shunts = hg_shunt_list_create();
    if (!(control.config = hg_config_load(program, RTE_DIM(arguments) - 1, arguments, &error)) ||
        !(control.policy = hg_policy_read(control.config, HG_LINK_ETHERNET, &error)) ||
        hg_policy_compile(control.policy, NULL, 1, SOCKET_ID_ANY, &error) ||
        !(control.dataplane = control.sensor_table.dataplane =
              hg_dataplane_from_config(control.config, &error)) ||
        hg_apply_sensors(&control, control.config, &error))
        errx(1, "%s", error.text);
    control.dataplane->secret =
        (struct hg_secret){{hg_scramble(1), hg_scramble(2), hg_scramble(3), hg_scramble(4)}};
    hg_publish(&control);
    return &control;
}
