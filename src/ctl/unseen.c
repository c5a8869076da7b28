#include "ctl/unseen.h"

#include "ctl/reply.h"

static const char *end_at(const json_t *row, size_t index)
{
    const char *text = json_string_value(json_array_get(json_object_get(row, "ends"), index));
    return text ? text : "";
}

void hg_print_unseen(FILE *out, const json_t *unseen)
{
    long long not_ip = hg_count_at(unseen, "not_ip"), foreign = hg_count_at(unseen, "foreign_tunnels"),
              wrapped = hg_count_at(unseen, "left_wrapped");
    size_t index;
    json_t *row;
    if (not_ip || foreign || wrapped)
        fputs("\nFrames that headgate could not see into\n", out);
    if (not_ip)
        fprintf(out, "  Not IP: %lld\n", not_ip);
    json_array_foreach (json_object_get(unseen, "ethertypes"), index, row)
        fprintf(out, "    EtherType %s: %lld\n", hg_text_at(row, "ethertype"), hg_count_at(row, "frames"));
    if (foreign)
        fprintf(out, "  In tunnels outside --home: %lld\n", foreign);
    json_array_foreach (json_object_get(unseen, "tunnel_ends"), index, row)
        fprintf(out, "    between %s and %s: %lld\n", end_at(row, 0), end_at(row, 1),
                hg_count_at(row, "frames"));
    if (wrapped)
        fprintf(out, "  Left wrapped by --decap: %lld\n", wrapped);
}
