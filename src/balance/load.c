#include "balance/load.h"

#include "base/text.h"

#define HALF_LIFE HG_SECOND

static uint64_t load_of(const struct hg_load *load, unsigned sensor)
{
    return load->sent[sensor] + load->sent_by_others[sensor] - load->decayed[sensor];
}

void hg_load_decay(struct hg_load *load, uint64_t now)
{
    uint64_t halvings = (now - load->decayed_at) / HALF_LIFE;
    if (!halvings)
        return;
    load->decayed_at += halvings * HALF_LIFE;
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++) {
        uint64_t frames = load_of(load, sensor);
        load->decayed[sensor] += frames - (halvings < 64 ? frames >> halvings : 0);
    }
}

uint8_t hg_load_pick(struct hg_load *load, const struct hg_rendezvous *rendezvous)
{
    const struct hg_candidate *best = rendezvous->candidates;
    for (const struct hg_candidate *candidate = best + 1;
         candidate < rendezvous->candidates + rendezvous->count; candidate++) {
        /* The frame being placed is counted too, so that weights also decide between idle sensors. */
        uint64_t its = (load_of(load, candidate->sensor) + 1) * best->weight;
        uint64_t least = (load_of(load, best->sensor) + 1) * candidate->weight;
        if (its < least ||
            (its == least && load->chosen_at[candidate->sensor] < load->chosen_at[best->sensor]))
            best = candidate;
    }
    load->chosen_at[best->sensor] = ++load->choices;
    return best->sensor;
}
