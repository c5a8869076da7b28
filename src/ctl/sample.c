#include "ctl/sample.h"

#include <string.h>

#include <headgate/ledger.h>

#include "base/clock.h"
#include "ctl/reply.h"

#define REASON(constant, name, is_loss) {name, is_loss},

bool hg_is_loss(const char *reason)
{
    static const struct {
        const char *name;
        bool is_loss;
    } known[] = {HG_INPUT_DROPS(REASON) HG_GROUP_DROPS(REASON)};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcmp(reason, known[i].name) == 0)
            return known[i].is_loss;
    return true;
}

static long long loss_in(const json_t *row)
{
    long long loss = 0;
    const char *reason;
    json_t *count;
    json_object_foreach (json_object_get(row, "dropped"), reason, count)
        loss += hg_is_loss(reason) ? json_integer_value(count) : 0;
    return loss;
}

static void add_loss(json_t *ledger)
{
    long long loss = hg_count_at(ledger, "missed") + loss_in(ledger) + hg_count_at(ledger, "retired_lost") +
                     hg_count_at(ledger, "stranded");
    const char *name;
    size_t index;
    json_t *row;
    json_object_foreach (json_object_get(ledger, "groups"), name, row)
        loss += loss_in(row);
    json_array_foreach (json_object_get(ledger, "sensors"), index, row) {
        long long after_delivery = hg_count_at(row, "lost") + hg_count_at(row, "agent_lost");
        loss += after_delivery;
        json_object_set_new(row, "loss",
                            json_integer(loss_in(row) + after_delivery + hg_count_at(row, "stranded")));
    }
    json_object_set_new(ledger, "loss", json_integer(loss));
}

static void add_rate(json_t *rates, const char *key, const json_t *row, const json_t *earlier, double seconds)
{
    if (!json_object_get(row, key))
        return;
    long long growth = earlier ? hg_count_at(row, key) - hg_count_at(earlier, key) : 0;
    json_object_set_new(rates, key, json_real(growth > 0 ? (double)growth / seconds : 0));
}

static void add_rates(json_t *row, const json_t *earlier, double seconds)
{
    static const char *const counters[] = {"received", "handed_over", "missed",     "bytes", "delivered",
                                           "packets",  "lost",        "agent_lost", "loss"};
    json_t *rates = json_object(), *dropped = json_object_get(row, "dropped"), *count;
    const char *reason;
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        add_rate(rates, counters[i], row, earlier, seconds);
    if (dropped)
        json_object_set_new(rates, "dropped", json_object());
    json_object_foreach (dropped, reason, count)
        add_rate(json_object_get(rates, "dropped"), reason, dropped, json_object_get(earlier, "dropped"),
                 seconds);
    json_object_set_new(row, "per_second", rates);
}

void hg_sample_extend(json_t *ledger, const json_t *earlier, double seconds)
{
    const char *name;
    size_t index;
    json_t *row;
    add_loss(ledger);
    add_rates(ledger, earlier, seconds);
    json_array_foreach (json_object_get(ledger, "inputs"), index, row)
        add_rates(row, json_array_get(json_object_get(earlier, "inputs"), index), seconds);
    json_array_foreach (json_object_get(ledger, "lcores"), index, row)
        add_rates(row, json_array_get(json_object_get(earlier, "lcores"), index), seconds);
    json_object_foreach (json_object_get(ledger, "groups"), name, row)
        add_rates(row, json_object_get(json_object_get(earlier, "groups"), name), seconds);
    /* A reload may have changed the list. */
    json_array_foreach (json_object_get(ledger, "sensors"), index, row)
        add_rates(row,
                  hg_row_with(json_object_get(earlier, "sensors"), "identity", hg_text_at(row, "identity")),
                  seconds);
}

int hg_sample_renew(struct hg_sample *sample, struct hg_ctl_client *client, struct hg_error *error)
{
    struct hg_sample earlier = *sample;
    sample->ledger = hg_ctl_ask(client, "stats", NULL, error);
    sample->time = (double)hg_monotonic_now() / HG_SECOND;
    if (sample->ledger)
        hg_sample_extend(sample->ledger, earlier.ledger, sample->time - earlier.time);
    json_decref(earlier.ledger);
    return sample->ledger ? 0 : -1;
}
