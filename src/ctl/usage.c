#include "ctl/usage.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/text.h"

enum { FIRST_OPTION = 256, HELP_COLUMN = 32, MOST_COMMANDS = 32 };

static const struct option options[] = {
    [HG_CTL_JSON] = {"json", no_argument, NULL, FIRST_OPTION + HG_CTL_JSON},
    [HG_CTL_WAIT] = {"wait", no_argument, NULL, FIRST_OPTION + HG_CTL_WAIT},
    [HG_CTL_FOR] = {"for", required_argument, NULL, FIRST_OPTION + HG_CTL_FOR},
    [HG_CTL_GROUP] = {"group", required_argument, NULL, FIRST_OPTION + HG_CTL_GROUP},
    [HG_CTL_LIMIT] = {"limit", required_argument, NULL, FIRST_OPTION + HG_CTL_LIMIT},
    [HG_CTL_USER] = {"user", required_argument, NULL, FIRST_OPTION + HG_CTL_USER},
    [HG_CTL_SINCE] = {"since", required_argument, NULL, FIRST_OPTION + HG_CTL_SINCE},
    [HG_CTL_UNTIL] = {"until", required_argument, NULL, FIRST_OPTION + HG_CTL_UNTIL},
    [HG_CTL_HISTORY] = {"history", required_argument, NULL, FIRST_OPTION + HG_CTL_HISTORY},
    [HG_CTL_DROPPED] = {"dropped", no_argument, NULL, FIRST_OPTION + HG_CTL_DROPPED},
    [HG_CTL_SENSOR] = {"sensor", required_argument, NULL, FIRST_OPTION + HG_CTL_SENSOR},
    [HG_CTL_COUNT] = {"count", required_argument, NULL, 'c'},
    [HG_CTL_WRITE] = {"write", required_argument, NULL, 'w'},
    {"control", required_argument, NULL, 'C'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static void print_help(void)
{
    puts("Usage: headgatectl [--control PATH] COMMAND\n"
         "Talks to headgate or headgate-agent.\n");
    for (const struct hg_ctl_command *command = hg_ctl_commands; command->name; command++) {
        int used = printf("  %s %s", command->name, command->usage);
        bool fits = used < HELP_COLUMN;
        printf("%s%*s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? used : 0), "", command->help);
    }
    puts("\n"
         "  --control PATH                by default the daemon's socket, else the agent's\n"
         "  -h, --help\n"
         "  -V, --version\n"
         "\n"
         "SENSOR is a name, a KIND:TARGET, or the name that several rings share.\n"
         "PROTO is tcp by default. Exit status: 0 done, 1 failed, 2 bad usage or rules.\n"
         "\n"
         "Examples:\n"
         "  headgatectl status\n"
         "  headgatectl drain ids2 --wait\n"
         "  headgatectl explain 10.0.0.5:40000 192.0.2.7:443\n"
         "  headgatectl explain '[2001:db8::5]:5353' '[2001:db8::1]:53' udp\n"
         "  headgatectl history 10.0.0.5 --since 14:00 --until 14:10\n"
         "  headgatectl capture --dropped -w - 'host 10.0.0.5' | tcpdump -nr -\n"
         "  headgatectl shunt add 10.0.0.5 10.9.0.4 --for 30m\n"
         "  headgatectl shunt add - --group ids < one-a-line.txt\n"
         "  headgatectl run zeek0 -- zeek -i feed:zeek0\n"
         "  headgatectl attach ids > /etc/suricata/headgate.yaml\n"
         "  headgatectl run ids -- suricata --dpdk --include /etc/suricata/headgate.yaml");
}

/* Takes the command's one or two words off the operands. */
static int find_command(struct hg_invocation *invocation, struct hg_error *error)
{
    char **words = invocation->operands, name[80];
    if (!words[0])
        return hg_refuse(error, "no command; try status, or see headgatectl --help");
    bool two_words = strcmp(words[0], "shunt") == 0;
    if (two_words && !words[1])
        return hg_refuse(error, "shunt: a word is missing; write shunt add, shunt del or shunt list");
    snprintf(name, sizeof name, "%s%s%s", words[0], two_words ? " " : "", two_words ? words[1] : "");
    invocation->operands += 1 + two_words;
    const char *names[MOST_COMMANDS];
    size_t count = 0;
    for (; (names[count] = hg_ctl_commands[count].name); count++) {
        if (strcmp(names[count], name) == 0) {
            invocation->command = &hg_ctl_commands[count];
            return 0;
        }
    }
    const char *meant = hg_nearest(name, names, count);
    if (!meant)
        return hg_refuse(error, "'%s' is no command; headgatectl --help lists them", name);
    return hg_refuse(error, "'%s' is no command; did you mean %s? See headgatectl --help", name, meant);
}

static int check_usage(const struct hg_invocation *invocation, struct hg_error *error)
{
    const struct hg_ctl_command *command = invocation->command;
    unsigned count = 0;
    while (invocation->operands[count])
        count++;
    if (count < command->least || count > command->most)
        return hg_refuse(error, "%s: too %s words; write headgatectl %s %s", command->name,
                         count < command->least ? "few" : "many", command->name, command->usage);
    for (unsigned i = 0; i < HG_CTL_OPTION_COUNT; i++)
        if (invocation->options[i] && !(command->options & 1 << i))
            return hg_refuse(error, "--%s: %s does not take it; write headgatectl %s %s", options[i].name,
                             command->name, command->name, command->usage);
    return 0;
}

static int refuse_option(int outcome, const char *word, struct hg_error *error)
{
    char letter[] = {'-', (char)optopt, '\0'};
    if (outcome == ':')
        return hg_refuse(error, "%.80s: its value is missing; see headgatectl --help", word);
    return hg_refuse(error,
                     "%.80s: no such option; see headgatectl --help, and put -- before a COMMAND to run",
                     optopt && optopt < FIRST_OPTION && strncmp(word, "--", 2) != 0 ? letter : word);
}

int hg_ctl_parse(int argc, char *argv[], struct hg_invocation *invocation, struct hg_error *error)
{
    for (int option; (option = getopt_long(argc, argv, ":hVc:w:", options, NULL)) != -1;) {
        switch (option) {
        case 'h':
            print_help();
            return 0;
        case 'V':
            puts("headgatectl " HG_VERSION);
            return 0;
        case 'c':
        case 'w':
            invocation->options[option == 'c' ? HG_CTL_COUNT : HG_CTL_WRITE] = optarg;
            break;
        case 'C':
            free(invocation->client.path);
            invocation->client.path = hg_format("%s", optarg);
            break;
        case ':':
        case '?':
            return refuse_option(option, argv[optind - 1], error);
        default:
            invocation->options[option - FIRST_OPTION] = optarg ? optarg : "";
        }
    }
    invocation->operands = argv + optind;
    return find_command(invocation, error) < 0 ? -1 : check_usage(invocation, error);
}
