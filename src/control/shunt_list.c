#include "control/shunt_list.h"

#include <stdlib.h>

#include <bsd/sys/tree.h>

#include "control/incidents.h"
#include "control/shunt_key.h"

#define ALL_GROUPS 0

/* So many removals take about a millisecond, for which the sensors' health can wait. */
#define REMOVALS_AT_A_TIME 1000

/* One tree of a million entries would cost a dozen cache misses, so the signature's top bits choose one. */
#define TREE_BITS 19
#define TREES (1u << TREE_BITS)

struct entry {
    RB_ENTRY(entry) by_signature, by_expiry;
    uint64_t signature, expiry;
    unsigned scope;
    struct hg_kept_tuple ends;
};

RB_HEAD(by_signature, entry);

struct scope {
    char *group;         /* NULL if the scope is unused */
    bool ended;          /* its group is gone, and its shunts are still being removed */
    uint64_t cleared_to; /* the signature that this removal has reached */
    struct by_signature *trees;
};

struct hg_shunt_list {
    struct hg_shunt_table *table;
    struct scope scopes[HG_SHUNT_SCOPES];
    RB_HEAD(by_expiry, entry) by_expiry;
    unsigned count;
    bool changed; /* since the last view */
};

static int compare_signatures(const struct entry *a, const struct entry *b)
{
    return (a->signature > b->signature) - (a->signature < b->signature);
}

/* No two are equal: a new entry goes behind those that expire with it, where the tree is in the cache. */
static int compare_expiries(const struct entry *a, const struct entry *b)
{
    return a->expiry < b->expiry ? -1 : 1;
}

RB_GENERATE_INTERNAL(by_signature, entry, by_signature, compare_signatures, __rte_unused static)
RB_GENERATE_INTERNAL(by_expiry, entry, by_expiry, compare_expiries, __rte_unused static)

static void open_scope(struct scope *scope, const char *group)
{
    *scope = (struct scope){.group = hg_need(strdup(group)),
                            .trees = hg_need(calloc(TREES, sizeof *scope->trees))};
}

static void close_scope(struct scope *scope)
{
    free(scope->group);
    free(scope->trees);
    *scope = (struct scope){0};
}

static struct by_signature *tree_of(const struct scope *scope, uint64_t signature)
{
    return &scope->trees[signature >> (64 - TREE_BITS)];
}

static struct entry *find(const struct scope *scope, uint64_t signature)
{
    struct entry wanted = {.signature = signature};
    return scope->group ? RB_FIND(by_signature, tree_of(scope, signature), &wanted) : NULL;
}

/* The entry with this signature or the next higher one, or NULL. */
static struct entry *first_from(const struct scope *scope, uint64_t signature)
{
    struct entry from = {.signature = signature}, *entry = NULL;
    for (size_t tree = signature >> (64 - TREE_BITS); scope->group && !entry && tree < TREES; tree++)
        if (!RB_EMPTY(&scope->trees[tree]))
            entry = RB_NFIND(by_signature, &scope->trees[tree], &from);
    return entry;
}

struct hg_shunt_list *hg_shunt_list_create(void)
{
    struct hg_shunt_list *list = hg_need(calloc(1, sizeof *list));
    list->table = hg_shunt_table_create();
    open_scope(&list->scopes[ALL_GROUPS], "");
    return list;
}

static void free_entries(struct entry *root)
{
    if (!root)
        return;
    free_entries(RB_LEFT(root, by_expiry));
    free_entries(RB_RIGHT(root, by_expiry));
    free(root);
}

void hg_shunt_list_free(struct hg_shunt_list *list)
{
    free_entries(RB_ROOT(&list->by_expiry));
    for (unsigned scope = 0; scope < HG_SHUNT_SCOPES; scope++)
        close_scope(&list->scopes[scope]);
    hg_shunt_table_free(list->table);
    free(list);
}

static bool is_scope_of(const struct scope *scope, const char *group)
{
    return scope->group && !scope->ended && strcmp(scope->group, group) == 0;
}

unsigned hg_shunt_list_count(const struct hg_shunt_list *list)
{
    return list->count;
}

struct hg_shunts *hg_shunt_list_view(struct hg_control *control)
{
    struct hg_shunt_list *list = control->shunts;
    list->changed = false;
    if (!list->count)
        return NULL;
    struct hg_shunts *shunts = hg_need(malloc(sizeof *shunts));
    *shunts = (struct hg_shunts){.table = list->table, .generation = hg_shunt_table_advance(list->table)};
    for (unsigned group = 0; group < control->config->group_count; group++)
        for (unsigned scope = 0; scope < HG_SHUNT_SCOPES; scope++)
            if (scope == ALL_GROUPS || is_scope_of(&list->scopes[scope], control->config->groups[group].name))
                shunts->scopes[group] |= 1u << scope;
    return shunts;
}

/* Brings the state file up to date with the shunt. One that simply expires needs no entry. */
static void save_expiry(struct hg_control *control, const struct entry *entry, uint64_t expiry)
{
    char key[HG_JOURNAL_KEY_SIZE];
    uint64_t now = hg_dataplane_now(control->dataplane);
    uint64_t date = expiry > now ? hg_journal_now() + (expiry - now) / HG_MILLISECOND : 0;
    hg_shunt_key_format(key, &entry->ends, control->shunts->scopes[entry->scope].group);
    hg_state_keep(control, (struct hg_journal_record){key, date});
}

/* action is what the history calls it. */
static void remove_entry(struct hg_control *control, struct entry *entry, const char *action)
{
    struct hg_shunt_list *list = control->shunts;
    hg_record_shunt(control, action, &entry->ends, list->scopes[entry->scope].group, 0);
    hg_shunt_table_set(list->table, entry->signature, entry->scope, false);
    RB_REMOVE(by_signature, tree_of(&list->scopes[entry->scope], entry->signature), entry);
    RB_REMOVE(by_expiry, &list->by_expiry, entry);
    free(entry);
    list->count--;
    list->changed = true;
}

/* Ends a shunt before its time. */
static void delete_entry(struct hg_control *control, struct entry *entry)
{
    save_expiry(control, entry, 0);
    remove_entry(control, entry, "delete");
}

/* Removes up to so many shunts of a scope that has ended, and frees it once it is empty. Returns how many. */
static unsigned clear_scope(struct hg_control *control, struct scope *scope, unsigned most)
{
    unsigned removed = 0;
    for (struct entry *entry; (entry = first_from(scope, scope->cleared_to)); removed++) {
        if (removed == most)
            return removed;
        scope->cleared_to = entry->signature;
        delete_entry(control, entry);
    }
    close_scope(scope);
    return removed;
}

/* Returns the group's scope, which it makes if need be. An ended one is cleared at once if no other is free.
 */
static unsigned scope_for(struct hg_control *control, const char *group)
{
    struct scope *scopes = control->shunts->scopes, *chosen = NULL;
    for (struct scope *scope = scopes; scope < scopes + HG_SHUNT_SCOPES; scope++) {
        if (is_scope_of(scope, group))
            return (unsigned)(scope - scopes);
        if (!scope->group || (scope->ended && !chosen))
            chosen = scope;
    }
    static_assert(HG_SHUNT_SCOPES > 1 + HG_MAX_GROUPS, "some scope is unused or has ended");
    assert(chosen);
    clear_scope(control, chosen, HG_MAX_SHUNTS);
    open_scope(chosen, group);
    return (unsigned)(chosen - scopes);
}

static uint64_t signature_of(const struct hg_control *control, const struct hg_kept_tuple *ends)
{
    const struct hg_secret *secret = &control->dataplane->secret;
    struct hg_tuple tuple = hg_tuple_of(ends);
    return tuple.has_ports ? hg_sign(secret, &tuple).value
                           : hg_sign_pair(secret, tuple.addresses, tuple.width);
}

/*
 * Keeps the shunts of groups that are gone out of a new one's way. If an earlier group of the same name had
 * the same shunt, removing that later would erase the new one from the state file. They also take up room.
 */
static void make_way(struct hg_control *control, const char *group, uint64_t signature)
{
    struct hg_shunt_list *list = control->shunts;
    for (struct scope *scope = list->scopes; scope < list->scopes + HG_SHUNT_SCOPES; scope++) {
        if (!scope->ended)
            continue;
        struct entry *old = strcmp(scope->group, group) == 0 ? find(scope, signature) : NULL;
        if (old)
            delete_entry(control, old);
        else if (list->count == HG_MAX_SHUNTS)
            clear_scope(control, scope, 1);
    }
}

/* Returns NULL if the list is full. A shunt that is renewed keeps its ends, and so its key in the state file.
 */
static struct entry *insert_or_renew(struct hg_control *control, const struct hg_shunt *shunt)
{
    struct hg_shunt_list *list = control->shunts;
    struct entry wanted = {.signature = signature_of(control, &shunt->ends),
                           .scope = scope_for(control, shunt->group),
                           .ends = shunt->ends};
    make_way(control, shunt->group, wanted.signature);
    struct entry *entry = find(&list->scopes[wanted.scope], wanted.signature);
    if (entry) {
        RB_REMOVE(by_expiry, &list->by_expiry, entry);
    } else if (list->count < HG_MAX_SHUNTS) {
        *(entry = hg_need(malloc(sizeof *entry))) = wanted;
        RB_INSERT(by_signature, tree_of(&list->scopes[entry->scope], entry->signature), entry);
        hg_shunt_table_set(list->table, entry->signature, entry->scope, true);
        list->count++;
        list->changed = true;
    } else {
        return NULL;
    }
    entry->expiry = shunt->expiry;
    RB_INSERT(by_expiry, &list->by_expiry, entry);
    return entry;
}

int hg_shunt_list_add(struct hg_control *control, const struct hg_shunt *shunt, struct hg_error *error)
{
    const struct entry *entry = insert_or_renew(control, shunt);
    if (!entry)
        return hg_refuse(error,
                         "there are %d shunts already; delete some, or write rules for the lasting ones",
                         HG_MAX_SHUNTS);
    save_expiry(control, entry, entry->expiry);
    hg_record_shunt(control, "add", &entry->ends, shunt->group, entry->expiry);
    return 0;
}

bool hg_shunt_list_remove(struct hg_control *control, const struct hg_shunt *shunt)
{
    struct hg_shunt_list *list = control->shunts;
    uint64_t signature = signature_of(control, &shunt->ends);
    unsigned before = list->count;
    for (struct scope *scope = list->scopes; scope < list->scopes + HG_SHUNT_SCOPES; scope++) {
        struct entry *entry = find(scope, signature);
        if (entry && (!*shunt->group || is_scope_of(scope, shunt->group)))
            delete_entry(control, entry);
    }
    return list->count != before;
}

bool hg_shunt_list_expire(struct hg_control *control, uint64_t now)
{
    struct hg_shunt_list *list = control->shunts;
    unsigned left = REMOVALS_AT_A_TIME;
    for (struct entry *entry; left && (entry = RB_MIN(by_expiry, &list->by_expiry)) && entry->expiry <= now;
         left--)
        remove_entry(control, entry, "expire");
    for (struct scope *scope = list->scopes; scope < list->scopes + HG_SHUNT_SCOPES; scope++)
        if (scope->ended)
            left -= clear_scope(control, scope, left);
    return list->changed;
}

bool hg_shunt_list_next(struct hg_shunt_list *list, struct hg_shunt_cursor *cursor, struct hg_shunt *shunt)
{
    for (; cursor->scope < HG_SHUNT_SCOPES; *cursor = (struct hg_shunt_cursor){cursor->scope + 1, 0}) {
        struct scope *scope = &list->scopes[cursor->scope];
        const struct entry *entry = scope->ended ? NULL : first_from(scope, cursor->signature);
        if (!entry)
            continue;
        *shunt = (struct hg_shunt){entry->ends, scope->group, entry->expiry};
        cursor->signature = entry->signature + 1;
        cursor->scope += cursor->signature == 0;
        return true;
    }
    return false;
}

bool hg_shunt_list_restore(struct hg_control *control, struct hg_journal_record record)
{
    uint64_t left = record.expiry - RTE_MIN(record.expiry, hg_journal_now());
    struct hg_shunt shunt = {.expiry = hg_dataplane_now(control->dataplane) +
                                       RTE_MIN(left, HG_LONGEST_SHUNT / HG_MILLISECOND) * HG_MILLISECOND};
    shunt.group = hg_shunt_key_parse(record.key, &shunt.ends);
    return shunt.group && (!*shunt.group || hg_config_has_group(control->config, shunt.group)) &&
           insert_or_renew(control, &shunt);
}

void hg_shunt_list_regroup(struct hg_control *control, const struct hg_config *next)
{
    struct hg_shunt_list *list = control->shunts;
    for (struct scope *scope = list->scopes + 1; scope < list->scopes + HG_SHUNT_SCOPES; scope++)
        scope->ended |= scope->group && !hg_config_has_group(next, scope->group);
    if (list->count)
        hg_shunt_table_outdate_all(list->table);
}

void hg_shunt_list_finish_removals(struct hg_control *control)
{
    struct hg_shunt_list *list = control->shunts;
    for (struct scope *scope = list->scopes; scope < list->scopes + HG_SHUNT_SCOPES; scope++)
        if (scope->ended)
            clear_scope(control, scope, HG_MAX_SHUNTS);
}
