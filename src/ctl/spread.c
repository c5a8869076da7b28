#include "ctl/spread.h"

#include <stdbool.h>

#include "ctl/reply.h"
#include "ctl/table.h"

/* Fewer frames than this say nothing about a hash. */
#define LEAST_FRAMES 1000

/* A hash that had nothing to do with the owners would hand over half of the frames or more. */
#define MOST_HANDED_OVER 0.25
#define MOST_ON_ONE_LCORE 0.9

/* The present rate if there is enough traffic to judge by, and else the count since the start. */
static double amount(const json_t *row, const char *key, bool by_rate)
{
    return hg_number_at(by_rate ? json_object_get(row, "per_second") : row, key);
}

static double busiest_receiver(const json_t *ledger, bool by_rate)
{
    double most = 0;
    size_t index;
    json_t *lcore;
    json_array_foreach (json_object_get(ledger, "lcores"), index, lcore)
        if (amount(lcore, "received", by_rate) > most)
            most = amount(lcore, "received", by_rate);
    return most;
}

void hg_print_poor_spread(FILE *out, const json_t *ledger)
{
    bool has_nic = false, has_queues = false;
    size_t index;
    json_t *input, *limited = NULL;
    json_array_foreach (json_object_get(ledger, "inputs"), index, input) {
        has_nic |= hg_count_at(input, "nic_queues") > 0;
        has_queues |= hg_count_at(input, "nic_queues") > 1;
        if (!limited && json_object_get(input, "spread_limit"))
            limited = input;
    }
    bool by_rate = amount(ledger, "received", true) >= LEAST_FRAMES;
    double received = amount(ledger, "received", by_rate);
    if (!has_nic || received < LEAST_FRAMES)
        return;

    double handed_over = amount(ledger, "handed_over", by_rate) / received;
    double on_one = busiest_receiver(ledger, by_rate) / received;
    const char *cause;
    if (has_queues && on_one > MOST_ON_ONE_LCORE) {
        fprintf(out, "Poor spread: the NIC gives %.0f%% of the frames to one lcore\n", 100 * on_one);
        cause = "one tunnel or host pair carries them, or tags or labels hide their addresses from it";
    } else if (handed_over > MOST_HANDED_OVER) {
        /* A fragment can be handed over twice. */
        fprintf(out, "Poor spread: %.0f%% of the frames change lcores\n",
                handed_over > 1 ? 100 : 100 * handed_over);
        cause = "the NIC hashes the outer addresses of tunnels";
    } else {
        return;
    }
    if (limited)
        hg_print_line(out, "Likely cause: %s %s", hg_text_at(limited, "name"),
                      hg_text_at(limited, "spread_limit"));
    else
        fprintf(out, "Likely cause: %s\n", cause);
}
