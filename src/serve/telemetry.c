/*
 * The ledger through DPDK telemetry. Its replies stop silently at 16 KiB and 256 entries, its keys cannot be
 * users' names and it has no fractions. So each row of a list is a reply of its own, asked for by its index
 * or name, and a fraction is given in thousandths.
 */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include "base/text.h"
#include "serve/escape.h"
#include "serve/exporters.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

#define PREFIX "/headgate/"

static hg_ledger_fn *read_ledger;
static void *ledger_context;

static void add_text(struct rte_tel_data *data, const char *key, const char *text)
{
    /* DPDK 22.11 makes broken JSON of any byte beyond ASCII. */
    char *ascii = hg_escape_bytes(text);
    rte_tel_data_add_dict_string(data, key, ascii);
    free(ascii);
}

/* Of a list, only the length is added. */
static void add_value(struct rte_tel_data *data, const char *key, const json_t *value)
{
    char scaled[RTE_TEL_MAX_STRING_LEN];
    snprintf(scaled, sizeof scaled, "%s_milli", key);
    if (json_is_string(value))
        add_text(data, key, json_string_value(value));
    else if (json_is_real(value))
        rte_tel_data_add_dict_uint(data, scaled, (uint64_t)(json_real_value(value) * 1000));
    else if (json_is_array(value))
        rte_tel_data_add_dict_uint(data, key, json_array_size(value));
    else if (json_is_integer(value))
        rte_tel_data_add_dict_uint(data, key, (uint64_t)json_integer_value(value));
    else if (json_is_boolean(value))
        rte_tel_data_add_dict_uint(data, key, json_is_true(value));
}

static void add_object(struct rte_tel_data *data, const char *name, json_t *object)
{
    struct rte_tel_data *inner = hg_need(rte_tel_data_alloc());
    const char *key;
    json_t *value;
    rte_tel_data_start_dict(inner);
    json_object_foreach (object, key, value)
        add_value(inner, key, value);
    if (rte_tel_data_add_dict_container(data, name, inner, 0) < 0)
        rte_tel_data_free(inner);
}

/* Returns the ledger with its map of groups turned into a list, as inputs and sensors are. */
static json_t *listed_ledger(void)
{
    json_t *original = read_ledger(ledger_context), *ledger = json_copy(original);
    json_t *list = json_array(), *group;
    const char *name;
    json_object_foreach (json_object_get(original, "groups"), name, group) {
        json_t *row = json_pack("{ss}", "name", name);
        json_object_update(row, group);
        json_array_append_new(list, row);
    }
    json_object_set_new(ledger, "groups", list);
    json_decref(original);
    return ledger;
}

/* A number is always an index, so that a walk through the list misses no row. */
static json_t *find_row(json_t *list, const char *wanted)
{
    struct hg_error ignored;
    uint64_t number;
    if (hg_parse_number(wanted, 0, UINT16_MAX, &number, &ignored) == 0)
        return json_array_get(list, number);
    size_t index;
    json_t *row;
    json_array_foreach (list, index, row) {
        const char *name = json_string_value(json_object_get(row, "name"));
        if (name && strcmp(name, wanted) == 0)
            return row;
    }
    return NULL;
}

static int answer(const char *command, const char *parameter, struct rte_tel_data *data)
{
    char list[16];
    snprintf(list, sizeof list, "%ss", command + strlen(PREFIX));
    json_t *ledger = listed_ledger(), *row = ledger, *value;
    if (strcmp(command, PREFIX "stats") != 0)
        row = find_row(json_object_get(ledger, list), parameter ? parameter : "");
    const char *key;
    rte_tel_data_start_dict(data);
    json_object_foreach (row, key, value) {
        if (json_is_object(value))
            add_object(data, key, value);
        else
            add_value(data, key, value);
    }
    int result = row ? 0 : -1;
    json_decref(ledger);
    return result;
}

void hg_telemetry_register(hg_ledger_fn *ledger, void *context)
{
    static const char *const commands[][2] = {
        {PREFIX "stats", "The ledger's totals, and the length of each list. Takes no parameters"},
        {PREFIX "input", "One input. Parameters: index or name"},
        {PREFIX "output", "One output. Parameters: index or name"},
        {PREFIX "group", "One group. Parameters: index or name"},
        {PREFIX "sensor", "One sensor. Parameters: index or name"},
        {PREFIX "lcore", "One forwarding lcore. Parameters: index"},
    };
    read_ledger = ledger;
    ledger_context = context;
    for (size_t i = 0; i < RTE_DIM(commands); i++)
        rte_telemetry_register_cmd(commands[i][0], answer, commands[i][1]);
}
