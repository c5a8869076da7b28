#include "secondary/attach_feed.h"

#include <errno.h>
#include <stdlib.h>

#include "base/files.h"
#include "config/paths.h"
#include "secondary/quoting.h"
#include "serve/feed_socket.h"

static void write_commands(FILE *out, const struct hg_sensor_config *const feeds[], unsigned count,
                           const char *control)
{
    hg_write_comment(out, "In a shell, one reader for each feed. Any libpcap program can take Zeek's place.");
    for (unsigned i = 0; i < count; i++) {
        hg_write_word(out, "headgatectl --control ", control);
        hg_write_word(out, " run ", feeds[i]->identity);
        hg_write_word(out, " -- zeek -i ", feeds[i]->identity);
        fputc('\n', out);
    }
}

static void write_units(FILE *out, const struct hg_sensor_config *const feeds[], unsigned count)
{
    fputc('\n', out);
    hg_write_comment(out, "As systemd units, beside the package's own unit of the primary:");
    for (unsigned i = 0; i < count; i++) {
        char *setting = hg_format("COMMAND=zeek -i %s", feeds[i]->identity);
        char *file = hg_format("/etc/headgate/feed-%s.env", feeds[i]->target);
        char *unit = hg_format("%s-feed@%s", program_invocation_short_name, feeds[i]->target);
        char *words[] = {hg_shell_word(setting), hg_shell_word(file), hg_shell_word(unit)};
        hg_write_comment(out, "  echo %s > %s\n  systemctl enable --now %s", words[0], words[1], words[2]);
        for (size_t word = 0; word < sizeof words / sizeof *words; word++)
            free(words[word]);
        free(unit);
        free(file);
        free(setting);
    }
}

static void write_zeek_workers(FILE *out, const struct hg_sensor_config *const feeds[], unsigned count,
                               const char *control)
{
    char *library = hg_pcap_library_path();
    fputc('\n', out);
    hg_write_comment(out, "In node.cfg, if zeekctl runs as root or in the group of the control socket:");
    for (unsigned i = 0; i < count; i++)
        hg_write_comment(out,
                         "  [worker-%s]\n  type=worker\n  host=localhost\n  interface=%s\n"
                         "  env_vars=LD_PRELOAD=%s," HG_CONTROL_VARIABLE "=%s",
                         feeds[i]->target, feeds[i]->identity, library, control);
    hg_write_comment(out, "The loader ignores LD_PRELOAD for a program with file capabilities. A feed needs "
                          "none: setcap -r removes them.");
    free(library);
}

void hg_write_feed_instructions(FILE *out, const struct hg_sensor_config *const feeds[], unsigned count,
                                const char *control)
{
    char *socket = hg_absolute_path(control);
    write_commands(out, feeds, count, socket);
    write_units(out, feeds, count);
    write_zeek_workers(out, feeds, count, socket);
    free(socket);
}
