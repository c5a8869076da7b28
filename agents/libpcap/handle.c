#include "agents/libpcap/handle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <headgate/limits.h>

/* Handles are used again but never leave this list, so that it can be searched without a lock. */
static struct hg_handle *_Atomic handles;

const char *hg_feed_name_of(const char *device)
{
    size_t length = strlen(HG_FEED_DEVICE_PREFIX);
    return device && strncmp(device, HG_FEED_DEVICE_PREFIX, length) == 0 ? device + length : NULL;
}

static struct hg_handle *claim_handle(pcap_t *pcap)
{
    for (struct hg_handle *handle = handles; handle; handle = handle->next)
        if (atomic_compare_exchange_strong(&handle->pcap, &(pcap_t *){NULL}, pcap))
            return handle;
    struct hg_handle *handle = hg_need(aligned_alloc(_Alignof(struct hg_handle), sizeof *handle));
    *handle = (struct hg_handle){.pcap = pcap, .next = handles};
    while (!atomic_compare_exchange_weak(&handles, &handle->next, handle))
        continue;
    return handle;
}

struct hg_handle *hg_handle_create(const char *name)
{
    struct hg_handle *handle = claim_handle(hg_need(pcap_open_dead(DLT_EN10MB, HG_MAX_CAPTURED_FRAME)));
    handle->name = hg_need(strdup(name));
    handle->capture = (struct hg_capture){.snap_length = HG_MAX_CAPTURED_FRAME};
    return handle;
}

void hg_handle_destroy(struct hg_handle *handle)
{
    pcap_t *activated = handle->activated;
    handle->activated = NULL;
    if (activated) {
        hg_feed_close(&handle->capture.connection);
        pcap_close(activated);
    }
    free(handle->capture.filter.bf_insns);
    free(handle->name);
    pcap_close(atomic_exchange(&handle->pcap, NULL));
}

struct hg_handle *hg_handle_of(const pcap_t *pcap)
{
    struct hg_handle *handle = pcap ? handles : NULL;
    while (handle && handle->pcap != pcap)
        handle = handle->next;
    return handle;
}

int hg_handle_fail(const struct hg_handle *handle, int status, const char *text)
{
    snprintf(pcap_geterr(handle->pcap), PCAP_ERRBUF_SIZE, "%.*s", PCAP_ERRBUF_SIZE - 1, text);
    return status;
}

int hg_handle_refuse(const struct hg_handle *handle, int status)
{
    return hg_handle_fail(handle, status, pcap_statustostr(status));
}
