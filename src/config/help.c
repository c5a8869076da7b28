#include <stdio.h>

#include "config/options.h"

static const char *const introductions[] = {
    [HG_DAEMON] = "Usage: headgate [EAL flags --] [options]\n"
                  "Filters mirrored traffic and spreads it over sensors, each conversation whole.\n",
    [HG_AGENT] = "Usage: headgate-agent [EAL flags --] [options]\n"
                 "Unwraps what headgate sends to this host and spreads it over local sensors.\n",
    [HG_SPLITTER] =
        "Usage: headgate-split CAPTURE... -n COUNT -w DIR [options]\n"
        "Splits captures (- is standard input), merged by time, as headgate splits live traffic.\n",
};

static const char sensors[] =
    "\nSensors; each also takes ,name=NAME ,weight=N and ,group=NAME.\n"
    "Sensors of one kind share the traffic, and each kind sees all of it:\n"
    "  agent:MAC[,output=PORT][,health=off][,mtu=N]   a host that runs headgate-agent\n"
    "  ring:NAME[,count=N][,health=off]               a shared ring, as for ipfixprobe\n"
    "  suricata:NAME[,threads=N][,health=off]         rings behind the port net_ring_NAME\n"
    "  feed:NAME[,count=N][,size=BYTES]               a queue for Zeek or any libpcap program\n"
    "  tap:NAME[,health=off]                          a kernel interface\n"
    "  vxlan:IP,mac=MAC,src=IP[,vni=N][,mtu=N][,output=PORT]\n"
    "                                                 a host with no agent\n"
    "  port:PORT                                      a DPDK port of its own\n"
    "  pcap:FILE[,size=BYTES][,files=N]               capture files, never overwritten\n";

static const char *const examples[] = {
    [HG_DAEMON] = "  headgate -c /etc/headgate/headgate.yaml --check\n"
                  "  headgate -l 0-3 -- -i 0000:3b:00.0 -o 0000:3b:00.1 --rules drop.rules \\\n"
                  "      -s agent:02:00:00:00:01:01 -s agent:02:00:00:00:01:02,weight=2\n"
                  "  headgate -i eth1 -s feed:zeek,count=2\n",
    [HG_AGENT] = "  headgate-agent -c /etc/headgate/agent.yaml\n"
                 "  headgate-agent -l 0,1 -- -i 0000:3b:00.0 -s suricata:ids,threads=4\n"
                 "  headgate-agent -i eth1 -r rx0 -r rx1\n",
    [HG_SPLITTER] = "  headgate-split day.pcap.gz -n 4 -w parts\n"
                    "  headgate-split day.pcap -n 8 -w parts --key flow --rules drop.rules\n"
                    "  tcpdump -w - | headgate-split - -n 2 -w parts -c /etc/headgate/headgate.yaml\n",
};

static void print_option(const struct hg_option *option)
{
    enum { HELP_COLUMN = 32 };
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s %s%s", option->name, option->argument ? option->argument : "",
                    option->type->list ? " ..." : "");
    printf("%*s%s", HELP_COLUMN - width, "", option->help);
    if (option->preset)
        printf(" [%s]", option->preset);
    putchar('\n');
}

void hg_print_help(enum hg_program program)
{
    printf("%s\nOptions, with [defaults]; those with ... can be repeated:\n", introductions[program]);
    for (size_t i = 0; i < hg_option_count; i++)
        if (hg_options[i].scopes & HG_ON_COMMAND_LINE && hg_option_serves(&hg_options[i], program))
            print_option(&hg_options[i]);
    printf("%s\nExamples:\n%s\nThe manual: man %s, man headgate.yaml\n",
           program == HG_SPLITTER ? "" : sensors, examples[program], hg_program_names[program]);
}
