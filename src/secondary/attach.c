#include "secondary/attach.h"

#include <stdlib.h>

#include "eal/prefix.h"
#include "secondary/attach_feed.h"
#include "secondary/quoting.h"
#include "serve/escape.h"

/* Returns the sensors as headgatectl run takes them. The caller frees the string. */
static char *names_of(const struct hg_sensor_config *const sensors[], unsigned count)
{
    /* A name that starts with a hyphen would be taken for an option. An identity never does. */
    bool by_name = sensors[0]->family[0] != '-';
    if (by_name && count == sensors[0]->family_size)
        return hg_format("%s", sensors[0]->family);
    char *names = hg_format("%s", by_name ? sensors[0]->name : sensors[0]->identity);
    for (unsigned i = 1; i < count; i++) {
        char *longer = hg_format("%s,%s", names, by_name ? sensors[i]->name : sensors[i]->identity);
        free(names);
        names = longer;
    }
    return names;
}

/* Returns false if no reader can attach to this primary. */
static bool write_reader_instructions(FILE *out, const struct hg_reader_program *const programs[],
                                      const struct hg_sensor_config *const sensors[], unsigned count,
                                      const char *control)
{
    const struct hg_sensor_config *first = sensors[0];
    char *names = names_of(sensors, count);
    struct hg_reader_environment environment;
    bool can_attach = hg_reader_environment_read(&environment, control, names);
    for (; can_attach && *programs; programs++)
        if ((*programs)->kind == first->kind)
            (*programs)->write_instructions(out, &environment, sensors, count);
    hg_reader_environment_clear(&environment);
    free(names);
    return can_attach;
}

static void write_capture_hint(FILE *out, const struct hg_sensor_config *sensor)
{
    switch (sensor->kind) {
    case HG_SENSOR_TAP:
        hg_write_word(out, "# Any libpcap tool reads this interface.\ntcpdump -n -i ", sensor->target);
        fputc('\n', out);
        break;
    case HG_SENSOR_PCAP:
        hg_write_word(out, "# Any libpcap tool reads this file.\ntcpdump -n -r ", sensor->target);
        fputc('\n', out);
        break;
    case HG_SENSOR_AGENT:
        hg_write_comment(out, "Run headgate-agent on the port with the MAC %s, and attach to its sensors.",
                         sensor->target);
        break;
    case HG_SENSOR_VXLAN:
        hg_write_comment(out, "On %s, capture UDP port 4789 with a sensor that decodes VXLAN; the VNI is %u.",
                         sensor->target, sensor->vni);
        break;
    default:
        hg_write_comment(out, "Capture at the far end of port %s; the frames are not wrapped.",
                         sensor->target);
    }
}

json_t *hg_attach_describe(const struct hg_reader_program *const programs[],
                           const struct hg_sensor_config *const sensors[], unsigned count,
                           const char *control, struct hg_error *error)
{
    bool can_attach = true;
    char *text;
    size_t size;
    FILE *out = hg_need(open_memstream(&text, &size));
    if (sensors[0]->kind == HG_SENSOR_RING || sensors[0]->kind == HG_SENSOR_SURICATA)
        can_attach = write_reader_instructions(out, programs, sensors, count, control);
    else if (sensors[0]->kind == HG_SENSOR_FEED)
        hg_write_feed_instructions(out, sensors, count, control);
    else
        write_capture_hint(out, sensors[0]);
    fclose(out);
    if (!can_attach)
        hg_error_set(error, HG_FAILED,
                     "no reader can attach to a ring; use a feed: sensor, or " HG_PRIMARY_NEEDS_HUGEPAGES);
    json_t *answer = can_attach ? json_pack("{so}", "text", hg_json_text(text)) : NULL;
    free(text);
    return answer;
}
