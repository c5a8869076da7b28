#include "agents/attach.h"

#include <stdlib.h>
#include <string.h>

#include "agents/ipfixprobe.h"
#include "agents/quoting.h"
#include "agents/suricata.h"
#include "serve/escape.h"

static void write_ring_commands(FILE *out, const struct hg_reader_setting *setting,
                                const struct hg_sensor_config *const sensors[], unsigned count)
{
    struct hg_strings rings = {0};
    char *command;
    size_t size;
    FILE *line = hg_need(open_memstream(&command, &size));
    hg_write_word(line, "headgate-count --proc-type=secondary --file-prefix=", setting->prefix);
    hg_write_word(line, " --huge-dir=", setting->huge_dir);
    hg_write_word(line, " --no-pci --lcores=", setting->lcores);
    for (unsigned i = 0; i < count; i++) {
        hg_write_word(line, i ? " -r " : " -- -r ", sensors[i]->target);
        hg_strings_add(&rings, sensors[i]->target);
    }
    fclose(line);
    hg_write_comment(out, "Run one reader at a time, as the primary's user. To count frames:\n%s %s",
                     setting->run, command);
    hg_ipfixprobe_write_command(out, setting, &rings);
    hg_strings_clear(&rings);
    free(command);
}

/* In fresh memory, as headgatectl run takes them. */
static char *names_of(const struct hg_sensor_config *const sensors[], unsigned count)
{
    if (count == sensors[0]->members)
        return hg_format("%s", sensors[0]->family);
    char *names = hg_format("%s", sensors[0]->name);
    for (unsigned i = 1; i < count; i++) {
        char *longer = hg_format("%s,%s", names, sensors[i]->name);
        free(names);
        names = longer;
    }
    return names;
}

static void write_secondary(FILE *out, const struct hg_sensor_config *const sensors[], unsigned count,
                            const char *control)
{
    const struct hg_sensor_config *first = sensors[0];
    char *names = names_of(sensors, count);
    struct hg_reader_setting setting;
    if (!hg_reader_setting_read(&setting, control, names))
        hg_write_comment(out, "No reader can attach: restart the primary with hugepages, and without "
                              "--no-huge, --in-memory or --huge-unlink.");
    else if (first->kind == HG_SENSOR_SURICATA)
        hg_suricata_write_overlay(out, &setting, first);
    else
        write_ring_commands(out, &setting, sensors, count);
    hg_reader_setting_clear(&setting);
    free(names);
}

static void write_hint(FILE *out, const struct hg_sensor_config *sensor)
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

json_t *hg_attach_describe(const struct hg_sensor_config *const sensors[], unsigned count,
                           const char *control)
{
    char *text;
    size_t size;
    FILE *out = hg_need(open_memstream(&text, &size));
    if (sensors[0]->kind == HG_SENSOR_RING || sensors[0]->kind == HG_SENSOR_SURICATA)
        write_secondary(out, sensors, count, control);
    else
        write_hint(out, sensors[0]);
    fclose(out);
    json_t *answer = json_pack("{so}", "text", hg_json_text(text));
    free(text);
    return answer;
}
