#include "filter/acl.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <rte_byteorder.h>
#include <rte_log.h>

#include "base/hash.h"
#include "filter/heap.h"

/* rte_acl reads one byte, then groups of four, in this order. The rest of the key follows in halves of words.
 */
enum { FIRST_BYTE, SLOT_AND_PROTOCOL, FIRST_HALF };

/* Room that is made for a context beside its rules, and for its tries. Most need less. */
#define CONTEXT_BYTES (64 << 10)
#define TRIE_BYTES_PER_ROW_WORD 512

#define PORT_FIELDS 2
#define FIELD_COUNT(words) (FIRST_HALF + 2 * ((words)-1) + PORT_FIELDS)

RTE_ACL_RULE_DEF(acl_rule, FIELD_COUNT(HG_MAX_KEY_WORDS));

static struct rte_acl_field_def field_layout(unsigned words, unsigned field)
{
    struct rte_acl_field_def layout = {RTE_ACL_FIELD_TYPE_BITMASK, 4, (uint8_t)field, (uint8_t)field,
                                       HG_AT_SLOT};
    unsigned first_port = FIELD_COUNT(words) - PORT_FIELDS;
    if (field == FIRST_BYTE) {
        layout.size = 1;
    } else if (field >= first_port) { /* last, where overlapping ranges have no subtrees to copy */
        layout.type = RTE_ACL_FIELD_TYPE_RANGE;
        layout.size = 2;
        layout.input_index = (uint8_t)first_port;
        layout.offset = HG_AT_PORTS + 2 * (field - first_port);
    } else if (field >= FIRST_HALF) {
        layout.offset = 8 + 4 * (field - FIRST_HALF);
    }
    return layout;
}

static int refuse_for_memory(struct hg_error *error)
{
    return hg_fail(error, "the rules do not fit in the memory at hand; free some, or move plain addresses "
                          "from rules to a list");
}

/*
 * DPDK picks its 512-bit code only if the whole process is allowed that width, which would change the NIC
 * drivers' paths too. That code needs nothing more than the 256-bit AVX-512 code does, so ask about that one.
 */
static enum rte_acl_classify_alg widest_method(struct rte_acl_ctx *context)
{
    if (rte_acl_set_ctx_classify(context, RTE_ACL_CLASSIFY_AVX512X16) == 0)
        return RTE_ACL_CLASSIFY_AVX512X32;
    return RTE_ACL_CLASSIFY_DEFAULT;
}

/* rte_acl would log a full heap too, ahead of the refusal. With --log-level it still does. */
static void silence_library(void)
{
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (rte_log_get_global_level() <= RTE_LOG_ERR && !atomic_flag_test_and_set(&done))
        rte_log_set_level_pattern("lib.acl", RTE_LOG_CRIT);
}

int hg_acl_create(struct hg_acl *acl, unsigned words, size_t most_rows, int socket, struct hg_error *error)
{
    /* Given a name in use, rte_acl would return that context, which an older rule set still reads. */
    static atomic_uint created;
    char name[RTE_ACL_NAMESIZE];
    (void)snprintf(name, sizeof name, "hg%d.%u", getpid(), created++);
    silence_library();
    *acl = (struct hg_acl){.node = socket,
                           .trie_bytes = CONTEXT_BYTES + most_rows * words * TRIE_BYTES_PER_ROW_WORD};
    int heap =
        hg_rule_heap_make_room(CONTEXT_BYTES + most_rows * RTE_ACL_RULE_SZ(FIELD_COUNT(words)), socket);
    if (heap < 0)
        return refuse_for_memory(error);
    acl->context = rte_acl_create(&(struct rte_acl_param){
        .name = name,
        .socket_id = heap,
        .rule_size = RTE_ACL_RULE_SZ(FIELD_COUNT(words)),
        .max_rule_num = (uint32_t)most_rows,
    });
    if (!acl->context)
        return refuse_for_memory(error);
    acl->method = widest_method(acl->context);
    return 0;
}

void hg_acl_add(struct hg_acl *acl, unsigned words, const struct hg_row *row, uint32_t result)
{
    struct hg_row slotted = *row;
    slotted.value[0] |= hg_key_slot(row->slot);
    slotted.mask[0] |= (uint64_t)UINT16_MAX << 8 * HG_AT_SLOT;
    const uint8_t *value = (const uint8_t *)slotted.value, *mask = (const uint8_t *)slotted.mask;

    struct acl_rule rule;
    memset(&rule, 0, sizeof rule);
    rule.data = (struct rte_acl_rule_data){1, RTE_ACL_MAX_PRIORITY - (int32_t)row->verdict, result};
    for (unsigned i = 0; i < FIELD_COUNT(words); i++) {
        struct rte_acl_field_def layout = field_layout(words, i);
        struct rte_acl_field *field = &rule.field[i];
        if (layout.size == 1) {
            field->value.u8 = value[layout.offset];
            field->mask_range.u8 = mask[layout.offset];
        } else if (layout.size == 2) {
            field->value.u16 = row->ports[layout.offset / 2].low;
            field->mask_range.u16 = row->ports[layout.offset / 2].high;
        } else {
            field->value.u32 = rte_be_to_cpu_32(hg_load32(value + layout.offset));
            field->mask_range.u32 = rte_be_to_cpu_32(hg_load32(mask + layout.offset));
        }
    }
    RTE_VERIFY(rte_acl_add_rules(acl->context, (const struct rte_acl_rule *)&rule, 1) == 0);
}

int hg_acl_build(struct hg_acl *acl, unsigned words, struct hg_error *error)
{
    struct rte_acl_config config = {.num_categories = 1, .num_fields = FIELD_COUNT(words)};
    for (unsigned i = 0; i < config.num_fields; i++)
        config.defs[i] = field_layout(words, i);
    /* Only a build tells how large the tries are, so one that does not fit is repeated with more room. */
    int result = -ENOMEM;
    for (unsigned attempt = 0; attempt < 4 && result == -ENOMEM; attempt++)
        if (hg_rule_heap_make_room(acl->trie_bytes << 2 * attempt, acl->node) >= 0)
            result = rte_acl_build(acl->context, &config);
    return result ? refuse_for_memory(error) : 0;
}
