#include <stdlib.h>

#include "fixture.h"

#define DAEMON(arguments, expected)                                                                          \
    {                                                                                                        \
        HG_DAEMON, arguments, NULL, expected                                                                 \
    }
#define OPTION(arguments, expected) DAEMON("-i 0 -s ring:r " arguments, expected)
#define SENSOR(text, expected) DAEMON("-i 0 -o 1 -o 3b:00.1 -s " text, expected)
#define SPLIT(arguments, expected)                                                                           \
    {                                                                                                        \
        HG_SPLITTER, arguments, NULL, expected                                                               \
    }
#define VXLAN "vxlan:192.0.2.9,mac=02:00:00:00:00:09,src=192.0.2.1"
#define TEN "0123456789"

// clang-format off
static const struct row accepted[] = {
    OPTION("", "eal=[] in=[0] out=[] rules=[] from=[] to=[] home=10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 "
               "inner=1 dedup=0 timeout=600 idle=0 mode=0 rx=0 tx=0 type=f1f0 buffers=0 flows=0 "
               "control=/run/x/headgate.sock metrics=none check=0 "
               "<default key=pair hash shunt=0 snap=0 strip=0 decap=0 rules=[] > 1 sensors"),
    DAEMON("-l 0,1 -c 3 -- -i 01 -i 3B:00.0 -s ring:r", "eal=[-l|0,1|-c|3] in=[1|0000:3b:00.0]"),
    OPTION("--rules a --rules b -F 10.0.0.0/8 --drop-from ::1 -T 02:00:00:00:00:01",
           "rules=[a|b] from=[10.0.0.0/8|::1] to=[02:00:00:00:00:01]"),
    OPTION("--home 198.51.100.0/24 --tunnels outer", "home!=198.51.100.0/24 inner!=0"),
    OPTION("--dedup 1us --flow-timeout 30d --idle spin --mode pipeline --rx-lcores 2 --tx-lcores=3",
           "dedup=1000 timeout=2592000 idle=2 mode=1 rx=2 tx=3"),
    OPTION("--ethertype 0x88b5 --buffers 8k --flows 64M --control c --metrics [::1]:80 --check",
           "type=88b5 buffers=8000 flows=64000000 control=c metrics=[::1]:80 check=1"),
    OPTION("--key FLOW --placement balanced --shunt-after 1k --snaplen 64 --strip-vlan --decap",
           "key!=flow balanced shunt=1000 snap=64 strip=1 decap=1"),
    OPTION("--snaplen 99 --snaplen off --decap --decap=no", "snap=0 strip=0 decap=0"),
    DAEMON("--check --rules a", "> 0 sensors"),
    {HG_AGENT, "-i 0 -r a -s tap:t,group=default -r b,weight=2", NULL, "{ring:b target=b name=b family=b 0/1 group=0 weight=2}"},
    {HG_AGENT, "-i 0 -r a", NULL, "control=/run/x/headgate-agent.sock"},

    SENSOR("agent:02-00-00-00-00-AB", "{agent:02:00:00:00:00:ab target=02:00:00:00:00:ab name=02:00:00:00:00:ab "
           "family=02:00:00:00:00:ab 0/1 group=0 weight=1 output= health=1 mtu=0 mac=..ab}"),
    SENSOR("agent:02:00:00:00:00:01,output=0000:3b:00.1,health=off,mtu=9216,weight=1000",
           "weight=1000 output=0000:3b:00.1 health=0 mtu=9216"),
    SENSOR("ring:rx,count=2", "{ring:rx1 target=rx1 name=rx1 family=rx 1/2"),
    SENSOR("ring:rx,count=1,name=p", "{ring:rx0 target=rx0 name=p0 family=p 0/1"),
    SENSOR("ring:r,count=256", "> 256 sensors"),
    SENSOR("ring:" TEN TEN "12345678", "> 1 sensors"),
    SENSOR("suricata:12345678", "{suricata:12345678/0 target=12345678 name=12345678 family=12345678 0/1"),
    SENSOR("suricata:ids,threads=16", "{suricata:ids/15 target=ids name=ids/15 family=ids 15/16"),
    SENSOR("tap:" TEN "12345,name=\"Zürich\"=$(x)\\", "name=\"Zürich\"=$(x)\\ "),
    SENSOR(VXLAN, "mtu=1500 mac=..09 src=192.0.2.1 vni=1}"),
    SENSOR("vxlan:2001:DB8:0::9,src=2001:db8::1,mac=02:00:00:00:00:09,vni=16777215", "{vxlan:2001:db8::9 "),
    SENSOR("port:5e:00.0", "{port:0000:5e:00.0 "),
    SENSOR("pcap:/" TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN "/a:b.pcap", "name=a:b.pcap "),

    SENSOR("suricata:s -s ring:a -s ring:b", "> <ring key=pair hash shunt=0 snap=0 strip=0 decap=0 rules=[] > 3 sensors"),
    SENSOR("suricata:s -s ring:a -s ring:b", "name=b family=b 0/1 group=1"),
    SENSOR("suricata:s -s ring:a", "check=0 <suricata key"),
    SENSOR("suricata:s -s ring:a,group=default", "check=0 <default key=pair hash shunt=0 snap=0 strip=0 decap=0 rules=[] > 2 "),
    SENSOR("ring:a,group=x -s tap:t", "> <default key"),
    SENSOR("ring:a,group=x -s ring:b,group=y -s tap:t,group=x", "name=t family=t 0/1 group=0"),

    SPLIT("-n 2 - -w d --force", "capture=- dir=d force=1 <default key=pair"),
    SPLIT("-n256 -wd -- -f", "{pcap:sensor-255.pcap target=sensor-255.pcap name=sensor-255.pcap"),
};

static const struct row refused[] = {
    DAEMON("", "there is no input; give --input PORT"),
    DAEMON("-i 0 --check", "there is no sensor"),
    OPTION("-s ring:a;b", "ipfixprobe cannot name a ring that holds a semicolon"),
    OPTION("--history on", "--history: 'on' names no file; write a path, or off"),
    OPTION("--colour 3", "--colour is not an option; 'headgate --help' lists them"),
    OPTION("--snaplem 3", "--snaplem is not an option; did you mean --snaplen?"),
    OPTION("-x", "-x is not an option"),
    OPTION("--force", "--force is not an option of headgate"),
    OPTION("--vdev=net_null0", "--vdev is an EAL flag"),
    OPTION("-l 0", "-l is an EAL flag"),
    OPTION("--key", "--key needs a value"),
    OPTION("--rules --check", "--rules needs a value"),
    OPTION("--rules=", "--rules: the value is empty"),
    OPTION("h.yaml", "'h.yaml' belongs to no option"),
    OPTION("-c a -c b", "--config is given twice"),
    OPTION("-c absent", "absent: No such file"),
    OPTION("-c etc", "etc: Is a directory"),
    DAEMON("--no-hug3 -- -i 0 -s ring:r", "did you mean --no-huge?"),
    DAEMON("-i 0 -- -s ring:r", "'-i' is not an EAL flag"),
    DAEMON("--proc-type=secondary -- -i 0 -s ring:r", "always a primary"),
    OPTION("--key port", "--key: 'port' is unknown; write pair, flow, mac, home or remote"),
    OPTION("--key \x1b[2J\xff", "'?[2J?' is unknown"),
    OPTION("--key mac --placement balanced", "--placement: balanced does not go with the key mac"),
    OPTION("--home 10.0.0.8/28", "--home: '10.0.0.8/28' has host bits set"),
    OPTION("--home 02:00:00:00:00:01", "is a MAC address"),
    OPTION("-T example", "--drop-to: 'example' is not an address"),
    OPTION("--dedup 11s", "from 1us to 10s"),
    OPTION("--dedup 5", "--dedup: '5' is not a duration"),
    OPTION("--flow-timeout 999ms", "from 1s to 30d"),
    OPTION("--snaplen 63", "from 64 to 262144, or off"),
    OPTION("--flows 67108865", "--flows: '67108865'"),
    OPTION("--ethertype 0x5ff", "not a usable EtherType"),
    OPTION("--ethertype 0xffff", "not a usable EtherType"),
    OPTION("--ethertype 0x8100", "real traffic uses 0x8100"),
    OPTION("--ethertype 0x86dc", "real traffic uses 0x86dd"),
    OPTION("--ethertype 0x8848", "real traffic uses 0x8848"),
    OPTION("--ethertype 0x88e5", "real traffic uses 0x88e5"),
    OPTION("--ethertype 0x8903", "real traffic uses 0x8903"),
    OPTION("--ethertype 0x8908", "real traffic uses 0x8909"),
    OPTION("--ethertype 0x8988", "real traffic uses 0x8988"),
    OPTION("--ethertype 0xd28a", "real traffic uses 0xd28b"),
    OPTION("--metrics 9477", "not an IP address and a port"),
    OPTION("--metrics ::1:80", "not an IP address and a port"),
    OPTION("--metrics 127.0.0.1:65536", "not an IP address and a port"),
    OPTION("--metrics 127.0.0.1:80/metrics", "not an IP address and a port"),
    OPTION("--control " TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN "12345678", "at most 107 bytes"),
    OPTION("--mode parallel --tx-lcores 1", "--tx-lcores: parallel mode has no stages"),
    OPTION("-i 1,2", "is not one port"),
    OPTION("-i 1,mtu=575", "--input: mtu: '575'"),
    OPTION("-i 1,mtu=9217", "from 576 to 9216"),
    OPTION("-i 1,mtu=", "--input: mtu: ''"),
    OPTION("-i 1,mtu=1500,2", "--input: mtu: '1500,2'"),
    OPTION("-i 0,mtu=1500", "--input: port 0 is named twice"),
    OPTION("-o 1,mtu=1500", "is not one port"),
    OPTION("-i 32", "from 0 to 31"),
    OPTION("-i 00", "--input: port 0 is named twice"),
    OPTION("-o 0", "--output: port 0 is named twice"),

    SENSOR("port:0000:3B:00.1", "--sensor: port 0000:3b:00.1 is named twice"),
    SENSOR("probe", "'probe': this is not KIND:TARGET"),
    SENSOR("zeek:a", "'zeek' is unknown; write agent, ring"),
    SENSOR("ring:", "the name is empty"),
    SENSOR("ring:hg.rx", "headgate's own"),
    SENSOR("ring:" TEN TEN "123456789", "at most 28 bytes"),
    SENSOR("ring:" TEN TEN "1234567,count=11", "at most 28 bytes"),
    SENSOR("ring:r,threads=2", "'threads' is unknown; write name, weight, group, health or count"),
    SENSOR("ring:r,group=", "group: the name is empty"),
    SENSOR("ring:a,group=a -s ring:b,group=b -s ring:c,group=c -s ring:d,group=d -s ring:e,group=e -s ring:f,group=f "
           "-s ring:g,group=g -s ring:h -s tap:i", "--sensor: there are too many groups"),
    SENSOR("pcap:p,size=999", "size: '999'"),
    SENSOR("pcap:p,files=0", "files: '0'"),
    SENSOR("ring:r,weight", "weight has no value"),
    SENSOR("ring:r,weight=0", "weight: '0'"),
    SENSOR("ring:r,weight=1,weight=2", "weight is given twice"),
    SENSOR("ring:r,name=a\tb", "control character"),
    SENSOR("ring:r,name=a\xc2\x9b", "control character"),
    SENSOR("ring:r,name=caf\xe9", "is not UTF-8"),
    SENSOR("ring:r,count=256 -s tap:t", "'tap:t': there are too many sensors"),
    SENSOR("ring:r,count=2 -s ring:r1,name=x", "ring:r1 is listed twice"),
    SENSOR("ring:r,count=2 -s tap:r", "the name 'r' is taken by ring:r0"),
    SENSOR("ring:r -s tap:t,name=ring:r", "is taken by ring:r"),
    SENSOR("suricata:123456789", "at most 8 bytes"),
    SENSOR("suricata:s,threads=17", "from 1 to 16"),
    SENSOR("tap:" TEN "123456", "at most 15 bytes"),
    SENSOR("tap:t%d", "no such interface name"),
    SENSOR("agent:01:00:5e:00:00:01", "multicast"),
    SENSOR("agent:10.0.0.1", "is not a MAC address"),
    SENSOR("agent:02:00:00:00:00:0a -s agent:02:00:00:00:00:0A,name=b", "listed twice"),
    SENSOR("agent:02:00:00:00:00:01,mtu=575", "from 576 to 9216"),
    SENSOR("agent:02:00:00:00:00:01,output=2", "output=2 is not among the outputs"),
    OPTION("-s agent:02:00:00:00:00:01", "add --output PORT"),
    OPTION("-s " VXLAN, "add --output PORT"),
    SENSOR("vxlan:192.0.2.9,src=192.0.2.1", "add ,mac=MAC"),
    SENSOR("vxlan:192.0.2.0/24", "is not an IP address"),
    SENSOR("vxlan:::9,mac=02:00:00:00:00:09,src=192.0.2.1", "differ in IP version"),
    SENSOR(VXLAN ",vni=16777216", "vni: '16777216'"),

    SPLIT("-n 2 -w d", "CAPTURE is missing"),
    SPLIT("a -w d", "-n COUNT is missing"),
    SPLIT("a -n 2", "-w DIR is missing"),
    SPLIT("a b a -n 2 -w d", "'a' is given twice"),
    SPLIT("a -n 2 -w d --tunnel-port 4800", "write one like vxlan=4800"),
    SPLIT("a -n 2 -w d --tunnel-port vlan=4800", "write vxlan, geneve, gtp"),
    SPLIT("a -n 2 -w d --tunnel-port gre=65536", "65535"),
    SPLIT("a -n 2 -w d --tunnel-port gre=9 --tunnel-port l2tp=9", "port 9 is already given to gre"),
    SPLIT("a -n 257 -w d", "from 1 to 256"),
    SPLIT("a -n 2 -w d -i 0", "-i is not an option"),
};
// clang-format on

static void options_give_their_values(void **state)
{
    (void)state;
    assert_accepted(accepted, HG_LENGTH(accepted));
}

static void mistakes_are_named(void **state)
{
    (void)state;
    assert_refused(refused, HG_LENGTH(refused));
}

static void lists_end_at_their_limits(void **state)
{
    (void)state;
    static const struct {
        const char *before, *after;
        unsigned most;
        const char *at_limit, *message;
    } limits[] = {
        {"-i p", "", HG_MAX_INPUTS - 1, "|p%u] out=", "too many inputs"},
        {"-s suricata:s", "", HG_MAX_PORTS - 1, "{suricata:s%u/0 ", "only 32 ports"},
        {"-s tap:t", "", HG_MAX_SENSORS - 1, "{tap:t%u ", "too many sensors"},
        {"--home 10.", ".0.0/24", HG_MAX_HOME_PREFIXES, " 10.%u.0.0/24 inner", "too many prefixes"},
    };
    for (size_t i = 0; i < HG_LENGTH(limits); i++) {
        char *line = hg_format("-i 0 -s ring:r");
        for (unsigned n = 0; n <= limits[i].most; n++) {
            if (n == limits[i].most) {
                char *last_added = hg_format(limits[i].at_limit, n - 1);
                assert_accepted(&(struct row)DAEMON(line, last_added), 1);
                free(last_added);
            }
            char *longer = hg_format("%s %s%u%s", line, limits[i].before, n, limits[i].after);
            free(line);
            line = longer;
        }
        assert_refused(&(struct row)DAEMON(line, limits[i].message), 1);
        free(line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_give_their_values),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(lists_end_at_their_limits),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
