/* The last pass: each group's copy of the frames that it wants, tagged with their sensors. */
#include "datapath/passes.h"

/* Copies the frames that a later group needs too. A frame that gets no buffer is withheld. */
static void copy_shared_frames(struct hg_worker *worker, unsigned group, uint64_t wanted_later,
                               struct rte_mbuf *own_frames[HG_BURST])
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, burst->wanted[group] & ~wanted_later)
        own_frames[i] = burst->frames[i];
    uint64_t missing =
        hg_buffers_copy(&worker->conf.pools, burst->frames, burst->wanted[group] & wanted_later, own_frames);
    hg_withhold(worker, group, missing, HG_GROUP_DROP_NO_BUFFER);
    HG_FOR_EACH_FRAME (i, missing)
        hg_record_missing_copy(worker, i, group);
}

static void tag_entropy(struct hg_worker *worker, unsigned group, uint64_t set,
                        struct rte_mbuf *const copies[])
{
    HG_FOR_EACH_FRAME (i, set)
        *hg_tag_entropy(*copies++) = (uint16_t)hg_key_of(worker, i, worker->snapshot->groups[group].key);
}

/* The last group that wants a frame gets the original, which no other has changed. */
static void emit_group(struct hg_worker *worker, unsigned group, uint64_t wanted_later)
{
    const struct hg_burst *burst = &worker->burst;
    struct rte_mbuf *const *frames = burst->frames, *own_frames[HG_BURST], *copies[HG_BURST];
    if (burst->wanted[group] & wanted_later) {
        copy_shared_frames(worker, group, wanted_later, own_frames);
        frames = own_frames;
    }

    const uint64_t wanted = burst->wanted[group];
    const uint8_t *sensors = burst->sensors[group];
    unsigned count = 0;
    HG_FOR_EACH_FRAME (i, wanted) {
        struct rte_mbuf *copy = copies[count++] = frames[i];
        hg_tag(copy, sensors[i], burst->signatures[i], burst->ages[i]);
    }
    if (worker->snapshot->groups[group].needs_entropy)
        tag_entropy(worker, group, wanted, copies);
    if (worker->snapshot->recording)
        hg_note_connections(worker, group, wanted, copies);
    if (worker->snapshot->groups[group].trims)
        count = hg_trim_copies(worker, group, wanted, copies);
    if (count)
        worker->conf.emit(worker->conf.context, copies, count);
}

void hg_dispatch(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    const unsigned groups = worker->snapshot->group_count;
    uint64_t wanted_later[HG_MAX_GROUPS], wanted_by_any = 0;
    for (unsigned group = groups; group-- > 0;) {
        wanted_later[group] = wanted_by_any;
        wanted_by_any |= burst->wanted[group];
    }
    for (unsigned group = 0; group < groups; group++)
        emit_group(worker, group, wanted_later[group]);

    struct rte_mbuf *unwanted[HG_BURST];
    unsigned count = 0;
    HG_FOR_EACH_FRAME (i, burst->owned & ~wanted_by_any)
        unwanted[count++] = burst->frames[i];
    if (count)
        rte_pktmbuf_free_bulk(unwanted, count);
}
