#include "ctl/shunt_pages.h"

#include "ctl/figure.h"
#include "ctl/reply.h"
#include "ctl/views.h"

#define JSON_START "{\"shunts\": ["

static void print_as_table(struct hg_table *table, const json_t *shunts)
{
    size_t index;
    json_t *shunt;
    json_array_foreach (shunts, index, shunt) {
        const char *group = hg_text_at(shunt, "group");
        hg_table_connection(table, shunt);
        hg_table_text(table, *group ? group : "(all)");
        hg_table_text(table, hg_figure_seconds(hg_number_at(shunt, "seconds")).text);
    }
    hg_table_finish(table, stdout);
}

static void print_as_json(const json_t *shunts, size_t printed)
{
    size_t index;
    json_t *shunt;
    json_array_foreach (shunts, index, shunt) {
        fputs(printed + index ? ",\n  " : JSON_START "\n  ", stdout);
        json_dumpf(shunt, stdout, JSON_ENSURE_ASCII);
    }
}

/* Takes over from. A place in the list means nothing to another process, which orders it by its own key. */
static json_t *ask_for_page(struct hg_ctl_client *client, json_t *from, struct hg_error *error)
{
    pid_t earlier_server = client->server;
    bool is_first = json_is_null(from);
    json_t *page = hg_ctl_ask(client, "shunt-list", json_pack("{so}", "from", from), error);
    if (!page || is_first || client->server == earlier_server)
        return page;
    json_decref(page);
    hg_error_set(error, HG_FAILED, "shunt list: headgate has restarted, so the list is cut short; ask again");
    return NULL;
}

int hg_print_shunts(struct hg_ctl_client *client, bool as_json, struct hg_error *error)
{
    struct hg_table table = HG_TABLE("SOURCE", "DESTINATION", "PROTO", "GROUP", ">LEFT");
    size_t printed = 0;
    for (json_t *from = json_null(); from;) {
        json_t *page = ask_for_page(client, from, error);
        if (!page)
            return -1;
        const json_t *shunts = json_object_get(page, "shunts");
        if (as_json)
            print_as_json(shunts, printed);
        else
            print_as_table(&table, shunts);
        printed += json_array_size(shunts);
        from = json_incref(json_object_get(page, "next"));
        json_decref(page);
    }
    if (as_json)
        puts(printed ? "\n]}" : JSON_START "]}");
    else if (!printed)
        puts("No shunts.");
    return 0;
}
