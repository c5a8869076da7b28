/* The functions of libpcap that open a device, set it up and close it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <headgate/limits.h>

#include "agents/libpcap/handle.h"

HG_EXPORT pcap_t *pcap_create(const char *device, char *errbuf)
{
    const char *name = hg_feed_name_of(device);
    return name ? hg_handle_create(name)->pcap : HG_LIBPCAP(pcap_create)(device, errbuf);
}

static unsigned precision_of(const struct hg_handle *handle)
{
    return handle->capture.nanoseconds ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO;
}

HG_EXPORT int pcap_activate(pcap_t *pcap)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_activate)(pcap);
    if (handle->activated)
        return hg_handle_refuse(handle, PCAP_ERROR_ACTIVATED);
    struct hg_feed_connection *connection = &handle->capture.connection;
    if (hg_feed_open(connection, handle->name)) {
        hg_feed_close(connection);
        return hg_handle_fail(handle, PCAP_ERROR, connection->error.text);
    }
    handle->activated = hg_need(pcap_open_dead_with_tstamp_precision(
        DLT_EN10MB, (int)handle->capture.snap_length, precision_of(handle)));
    return 0;
}

HG_EXPORT pcap_t *pcap_open_live(const char *device, int snap_length, int promiscuous, int timeout_ms,
                                 char *errbuf)
{
    if (!hg_feed_name_of(device))
        return HG_LIBPCAP(pcap_open_live)(device, snap_length, promiscuous, timeout_ms, errbuf);
    pcap_t *pcap = pcap_create(device, errbuf);
    pcap_set_snaplen(pcap, snap_length);
    pcap_set_timeout(pcap, timeout_ms);
    if (pcap_activate(pcap) == 0)
        return pcap;
    snprintf(errbuf, PCAP_ERRBUF_SIZE, "%s", pcap_geterr(pcap));
    pcap_close(pcap);
    return NULL;
}

HG_EXPORT void pcap_close(pcap_t *pcap)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (handle)
        hg_handle_destroy(handle);
    else
        HG_LIBPCAP(pcap_close)(pcap);
}

/* A feed has no address, like libpcap's own device "any". */
HG_EXPORT int pcap_lookupnet(const char *device, bpf_u_int32 *network, bpf_u_int32 *mask, char *errbuf)
{
    return HG_LIBPCAP(pcap_lookupnet)(hg_feed_name_of(device) ? "any" : device, network, mask, errbuf);
}

/* Defines a function that sets an option before activation. For a feed it returns setter(capture, value). */
#define DEFINE_OPTION(function, setter)                                                                      \
    HG_EXPORT int function(pcap_t *pcap, int value)                                                          \
    {                                                                                                        \
        struct hg_handle *handle = hg_handle_of(pcap);                                                       \
        if (!handle)                                                                                         \
            return HG_LIBPCAP(function)(pcap, value);                                                        \
        int status = handle->activated ? PCAP_ERROR_ACTIVATED : setter(&handle->capture, value);             \
        return status ? hg_handle_refuse(handle, status) : 0;                                                \
    }

static int set_snap_length(struct hg_capture *capture, int length)
{
    bool in_range = length > 0 && (unsigned)length < HG_MAX_CAPTURED_FRAME;
    capture->snap_length = in_range ? (unsigned)length : HG_MAX_CAPTURED_FRAME;
    return 0;
}

static int set_timeout(struct hg_capture *capture, int milliseconds)
{
    capture->timeout_ms = milliseconds;
    return 0;
}

static int set_precision(struct hg_capture *capture, int precision)
{
    if (precision != PCAP_TSTAMP_PRECISION_MICRO && precision != PCAP_TSTAMP_PRECISION_NANO)
        return PCAP_ERROR_TSTAMP_PRECISION_NOTSUP;
    capture->nanoseconds = precision == PCAP_TSTAMP_PRECISION_NANO;
    return 0;
}

static int set_time_stamp_type(struct hg_capture *capture __attribute__((unused)), int type)
{
    return type == PCAP_TSTAMP_HOST ? 0 : PCAP_WARNING_TSTAMP_TYPE_NOTSUP;
}

static int set_monitor_mode(struct hg_capture *capture __attribute__((unused)), int wanted)
{
    return wanted ? PCAP_ERROR_RFMON_NOTSUP : 0;
}

/* A feed always gives every frame at once, and its size is the primary's to choose. */
static int ignore(struct hg_capture *capture __attribute__((unused)), int value __attribute__((unused)))
{
    return 0;
}

DEFINE_OPTION(pcap_set_snaplen, set_snap_length)
DEFINE_OPTION(pcap_set_timeout, set_timeout)
DEFINE_OPTION(pcap_set_tstamp_precision, set_precision)
DEFINE_OPTION(pcap_set_tstamp_type, set_time_stamp_type)
DEFINE_OPTION(pcap_set_rfmon, set_monitor_mode)
DEFINE_OPTION(pcap_set_promisc, ignore)
DEFINE_OPTION(pcap_set_immediate_mode, ignore)
DEFINE_OPTION(pcap_set_buffer_size, ignore)
DEFINE_OPTION(pcap_set_protocol_linux, ignore)

HG_EXPORT int pcap_can_set_rfmon(pcap_t *pcap)
{
    return hg_handle_of(pcap) ? 0 : HG_LIBPCAP(pcap_can_set_rfmon)(pcap);
}

HG_EXPORT int pcap_get_tstamp_precision(pcap_t *pcap)
{
    const struct hg_handle *handle = hg_handle_of(pcap);
    return handle ? (int)precision_of(handle) : HG_LIBPCAP(pcap_get_tstamp_precision)(pcap);
}

/* Every frame of a feed was received, and none was sent. */
HG_EXPORT int pcap_setdirection(pcap_t *pcap, pcap_direction_t direction)
{
    const struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_setdirection)(pcap, direction);
    if (direction == PCAP_D_IN || direction == PCAP_D_INOUT)
        return 0;
    return hg_handle_fail(handle, PCAP_ERROR, "a feed has only incoming frames; leave the direction out");
}

HG_EXPORT int pcap_setfilter(pcap_t *pcap, struct bpf_program *program)
{
    struct hg_handle *handle = hg_handle_of(pcap);
    if (!handle)
        return HG_LIBPCAP(pcap_setfilter)(pcap, program);
    if (!handle->activated)
        return hg_handle_refuse(handle, PCAP_ERROR_NOT_ACTIVATED);
    if (!program || !bpf_validate(program->bf_insns, (int)program->bf_len))
        return hg_handle_fail(handle, PCAP_ERROR, "the filter is not valid BPF; make it with pcap_compile");
    size_t size = program->bf_len * sizeof *program->bf_insns;
    struct bpf_program *filter = &handle->capture.filter;
    free(filter->bf_insns);
    *filter = (struct bpf_program){program->bf_len, memcpy(hg_need(malloc(size)), program->bf_insns, size)};
    return 0;
}

/*
 * Defines a function for which libpcap needs the snap length or the precision. It is given the pcap_t that
 * has them, and the error text is copied back from there.
 */
#define DEFINE_WITH_SETTINGS(type, function, parameters, ...)                                                \
    HG_EXPORT type function parameters                                                                       \
    {                                                                                                        \
        const struct hg_handle *handle = hg_handle_of(pcap);                                                 \
        pcap_t *activated = handle ? handle->activated : NULL;                                               \
        type result = HG_LIBPCAP(function)(activated ? activated : pcap, ##__VA_ARGS__);                     \
        if (activated && *pcap_geterr(activated))                                                            \
            hg_handle_fail(handle, PCAP_ERROR, pcap_geterr(activated));                                      \
        return result;                                                                                       \
    }

/* clang-format off */
DEFINE_WITH_SETTINGS(int, pcap_snapshot, (pcap_t *pcap))
DEFINE_WITH_SETTINGS(int, pcap_compile,
                     (pcap_t *pcap, struct bpf_program *program, const char *text, int optimize,
                      bpf_u_int32 mask),
                     program, text, optimize, mask)
DEFINE_WITH_SETTINGS(pcap_dumper_t *, pcap_dump_open, (pcap_t *pcap, const char *path), path)
DEFINE_WITH_SETTINGS(pcap_dumper_t *, pcap_dump_open_append, (pcap_t *pcap, const char *path), path)
DEFINE_WITH_SETTINGS(pcap_dumper_t *, pcap_dump_fopen, (pcap_t *pcap, FILE *file), file)
/* clang-format on */
