#include "control/group_table.h"

struct worker_counts {
    uint64_t passed, offered, rule_drops[HG_MAX_GROUPS];
};

static struct worker_counts read_workers(const struct hg_dataplane *dataplane)
{
    struct worker_counts counts = {0};
    for (unsigned i = 0; i < dataplane->roles.lcores; i++) {
        const struct hg_lcore_stats *stats = dataplane->lcore_info[i].stats;
        counts.passed += stats->passed;
        counts.offered += stats->offered;
        for (unsigned column = 0; column < HG_MAX_GROUPS; column++)
            counts.rule_drops[column] += stats->group_rule_drops[column];
    }
    return counts;
}

static void add_group(struct hg_sensor_table *table, unsigned index, unsigned column, enum hg_key key)
{
    struct worker_counts counts = read_workers(table->dataplane);
    struct hg_group_entry *group = &table->groups[index];
    *group = (struct hg_group_entry){.history.column = (uint8_t)column,
                                     .key = key,
                                     .rule_drops_before = counts.rule_drops[column],
                                     .passed_before = (int64_t)counts.passed};
    if (!table->dataplane->running)
        return;
    group->history.added = group->history.spread = group->history.returned = ++table->epoch;
    table->unsettled = true;
}

void hg_groups_apply(struct hg_sensor_table *table, const struct hg_config *config)
{
    struct hg_group_entry old[HG_MAX_GROUPS];
    memcpy(old, table->groups, sizeof old);
    unsigned successors[HG_REMOVED_GROUPS + 1], columns = 0;
    for (unsigned i = 0; i < RTE_DIM(successors); i++)
        successors[i] = HG_REMOVED_GROUPS;

    for (unsigned i = 0; i < config->group_count; i++) {
        if (!config->groups[i].has_predecessor)
            continue;
        successors[config->groups[i].predecessor] = i;
        table->groups[i] = old[config->groups[i].predecessor];
        columns |= 1u << table->groups[i].history.column;
    }
    for (unsigned i = 0; i < config->group_count; i++) {
        if (config->groups[i].has_predecessor)
            continue;
        add_group(table, i, rte_bsf32(~columns), config->groups[i].key);
        columns |= 1u << table->groups[i].history.column;
    }
    for (unsigned i = 0; i < table->group_count; i++)
        if (successors[i] == HG_REMOVED_GROUPS)
            hg_sensor_stats_add(&table->groups[HG_REMOVED_GROUPS].past, &old[i].past, 1);
    HG_FOR_EACH_SENSOR (entry, table)
        entry->group = successors[entry->group];
    table->group_count = config->group_count;
}

struct hg_sensor_stats hg_entry_stats_in_group(const struct hg_sensor_table *table,
                                               const struct hg_sensor_entry *entry)
{
    struct hg_sensor_stats stats = hg_entry_stats(table, entry);
    hg_sensor_stats_add(&stats, &entry->before_group, -1);
    return stats;
}

void hg_entry_join_group(struct hg_sensor_table *table, struct hg_sensor_entry *entry, unsigned group)
{
    /* Parked frames are still to be counted, and stay with the slot. */
    struct hg_sensor_stats stats = hg_entry_stats_in_group(table, entry);
    stats.dropped[HG_GROUP_DROP_PARKED] = 0;
    hg_sensor_stats_add(&table->groups[entry->group].past, &stats, 1);
    hg_sensor_stats_add(&entry->before_group, &stats, 1);
    table->unsettled |= !entry->retired && entry->group != group;
    entry->group = group;
}

void hg_group_note_return(struct hg_sensor_table *table, unsigned group)
{
    unsigned sensors = 0;
    HG_FOR_EACH_SENSOR (entry, table)
        sensors += !entry->removed && entry->group == group;
    if (sensors > 1)
        table->groups[group].history.returned = ++table->epoch;
}

void hg_group_respread(struct hg_sensor_table *table, unsigned group)
{
    uint32_t before = table->epoch;
    hg_group_note_return(table, group);
    if (table->epoch != before)
        table->groups[group].history.spread = table->epoch;
    table->groups[group].has_failed_over = false;
}

void hg_group_note_key(struct hg_sensor_table *table, unsigned group, enum hg_key key)
{
    if (key == HG_KEY_MAC && table->groups[group].key != HG_KEY_MAC)
        table->groups[group].history.by_macs = ++table->epoch;
    table->groups[group].key = key;
}

static uint64_t frames_in(const struct hg_sensor_stats *stats)
{
    uint64_t frames = stats->delivered;
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        frames += stats->dropped[reason];
    return frames;
}

/* Returns how many of the frames that were offered to any group, present or removed, have been counted. */
static uint64_t add_up(const struct hg_sensor_table *table, struct hg_group_sums *sums)
{
    uint64_t counted = 0;
    for (unsigned i = 0; i < RTE_DIM(sums->groups); i++) {
        bool exists = i < table->group_count || i == HG_REMOVED_GROUPS;
        sums->groups[i] = exists ? table->groups[i].past : (struct hg_sensor_stats){0};
        counted += frames_in(&sums->groups[i]);
        RTE_SWAP(sums->groups[i].delivered, sums->groups[i].dropped[HG_GROUP_DROP_RETIRED]);
    }
    HG_FOR_EACH_SENSOR (entry, table) {
        struct hg_sensor_stats stats = sums->sensors[entry->sensor.slot] =
            hg_entry_stats_in_group(table, entry);
        counted += frames_in(&stats);
        if (entry->removed)
            RTE_SWAP(stats.delivered, stats.dropped[HG_GROUP_DROP_RETIRED]);
        hg_sensor_stats_add(&sums->groups[entry->group], &stats, 1);
    }
    struct worker_counts counts = read_workers(table->dataplane);
    for (unsigned column = 0; column < HG_MAX_GROUPS; column++)
        counted += counts.rule_drops[column];
    for (unsigned i = 0; i < table->group_count; i++) {
        const struct hg_group_entry *group = &table->groups[i];
        uint64_t *dropped = sums->groups[i].dropped;
        dropped[HG_GROUP_DROP_RULE] = counts.rule_drops[group->history.column] - group->rule_drops_before;
        dropped[HG_GROUP_DROP_RETIRED] += (uint64_t)group->passed_before;
    }
    return counted;
}

/* Corrects a group whose counts lack this many frames, or have too many if it is negative. */
static void correct_group_counts(struct hg_sensor_table *table, const struct hg_group_sums *sums,
                                 unsigned index, int64_t lacking)
{
    /* A sensor that came from another group has delivered some of that group's frames in this one's name. */
    HG_FOR_EACH_SENSOR (entry, table) {
        if (lacking >= 0 || entry->group != index || !frames_in(&entry->before_group))
            continue;
        uint64_t foreign = RTE_MIN((uint64_t)-lacking, sums->sensors[entry->sensor.slot].delivered);
        entry->before_group.delivered += foreign;
        table->groups[HG_REMOVED_GROUPS].past.delivered += foreign;
        lacking += (int64_t)foreign;
    }
    table->groups[index].passed_before += lacking;
}

/*
 * Lcores count by sensor, and take up a reload each in its own moment. So it is not known to which group the
 * few frames belong that were on their way then. That can be worked out at the next moment when no frame is.
 */
void hg_groups_add_up(struct hg_sensor_table *table, struct hg_group_sums *sums)
{
    struct worker_counts before = read_workers(table->dataplane);
    uint64_t counted = add_up(table, sums);
    struct worker_counts after = read_workers(table->dataplane);
    if (!table->unsettled || counted != after.offered || before.passed != after.passed ||
        !hg_dataplane_has_passed(table->dataplane, table->published))
        return;
    for (unsigned i = 0; i < table->group_count; i++)
        correct_group_counts(table, sums, i, (int64_t)(after.passed - frames_in(&sums->groups[i])));
    table->unsettled = false;
    add_up(table, sums);
}
