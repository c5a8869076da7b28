#include "sensor/tap_isolation.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

/* With IPv6 on, the host would announce itself on the tap, and readers would take that for traffic. */
static int disable_ipv6(const char *name, struct hg_error *error)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/sys/net/ipv6/conf/%s/disable_ipv6", name);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return 0; /* a kernel without IPv6 */
    int result = file >= 0 && write(file, "1", 1) == 1
                     ? 0
                     : hg_fail(error, "cannot set %s: %s; it must be writable", path, strerror(errno));
    if (file >= 0)
        close(file);
    return result;
}

/* Asks rtnetlink to create what the request describes. Returns 0 or an error number. */
static int create(struct nlmsghdr *request, uint16_t type, size_t size)
{
    *request = (struct nlmsghdr){.nlmsg_len = (uint32_t)size,
                                 .nlmsg_type = type,
                                 .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply;
    int link = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (link < 0)
        return errno;
    int failure = send(link, request, size, 0) < 0 || recv(link, &reply, sizeof reply, 0) < 0
                      ? errno
                      : -reply.outcome.error;
    close(link);
    return failure;
}

#define ATTRIBUTE(type, size)                                                                                \
    {                                                                                                        \
        .rta_len = RTA_LENGTH(size), .rta_type = (type)                                                      \
    }

/* tc qdisc add dev NAME ingress */
static int add_ingress_qdisc(unsigned index)
{
    struct {
        struct nlmsghdr header;
        struct tcmsg tc;
        struct rtattr kind_header;
        char kind[8];
    } request = {
        .tc = {.tcm_ifindex = (int)index,
               .tcm_handle = TC_H_MAKE(TC_H_INGRESS, 0),
               .tcm_parent = TC_H_INGRESS},
        .kind_header = ATTRIBUTE(TCA_KIND, sizeof request.kind),
        .kind = "ingress",
    };
    return create(&request.header, RTM_NEWQDISC, sizeof request);
}

/* tc filter add dev NAME ingress bpf direct-action bytecode '1,6 0 0 2' */
static int add_dropping_filter(unsigned index)
{
    struct {
        struct nlmsghdr header;
        struct tcmsg tc;
        struct rtattr kind_header;
        char kind[4];
        struct rtattr options_header;
        struct {
            struct rtattr length_header;
            uint16_t length, padding;
            struct rtattr program_header;
            struct sock_filter program;
            struct rtattr flags_header;
            uint32_t flags;
        } options;
    } request = {
        .tc = {.tcm_ifindex = (int)index,
               .tcm_parent = TC_H_MAKE(TC_H_INGRESS, 0),
               .tcm_info = TC_H_MAKE(1u << 16, htons(ETH_P_ALL))},
        .kind_header = ATTRIBUTE(TCA_KIND, sizeof request.kind),
        .kind = "bpf",
        .options_header = ATTRIBUTE(TCA_OPTIONS, sizeof request.options),
        .options = {.length_header = ATTRIBUTE(TCA_BPF_OPS_LEN, sizeof request.options.length),
                    .length = 1,
                    .program_header = ATTRIBUTE(TCA_BPF_OPS, sizeof request.options.program),
                    .program = BPF_STMT(BPF_RET | BPF_K, TC_ACT_SHOT),
                    .flags_header = ATTRIBUTE(TCA_BPF_FLAGS, sizeof request.options.flags),
                    .flags = TCA_BPF_FLAG_ACT_DIRECT},
    };
    return create(&request.header, RTM_NEWTFILTER, sizeof request);
}

/* The kernel gives a frame to capturing sockets first, then to the ingress filters, and then to the
 * protocols. */
int hg_isolate_from_host(const char *name, unsigned index, struct hg_error *error)
{
    if (disable_ipv6(name, error))
        return -1;
    int failure = add_ingress_qdisc(index);
    if (!failure)
        failure = add_dropping_filter(index);
    if (failure)
        return hg_fail(
            error,
            "cannot keep the traffic of %s from this host's services: %s; this needs CAP_NET_ADMIN "
            "and the kernel modules sch_ingress and cls_bpf",
            name, strerror(failure));
    return 0;
}
