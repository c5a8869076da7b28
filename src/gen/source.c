#include "gen/source.h"

#include <inttypes.h>
#include <string.h>

#include <rte_ether.h>

void hg_source_model(struct hg_source *source, const struct hg_traffic_options *options)
{
    *source =
        (struct hg_source){.longest = RTE_MAX(options->size, (unsigned)RTE_ETHER_MAX_LEN) - HG_FCS_SIZE};
    hg_traffic_init(&source->traffic, options);
}

void hg_source_close(struct hg_source *source)
{
    if (source->capture)
        pcap_close(source->capture);
    source->capture = NULL;
}

static int reopen_capture(struct hg_source *source, struct hg_error *error)
{
    char cause[PCAP_ERRBUF_SIZE];
    hg_source_close(source);
    source->loops--;
    source->frames = 0;
    source->capture = pcap_open_offline(source->path, cause);
    if (!source->capture)
        return hg_fail(error, "--replay %s: %s; name a pcap or pcapng file that you may read", source->path,
                       cause);
    int link = pcap_datalink(source->capture);
    if (link != DLT_EN10MB)
        return hg_fail(error, "--replay %s: its link type is %s; only Ethernet frames can be sent",
                       source->path, pcap_datalink_val_to_description_or_dlt(link));
    return 0;
}

int hg_source_replay(struct hg_source *source, const char *path, uint64_t loops, struct hg_error *error)
{
    *source = (struct hg_source){.longest = HG_LONGEST_REPLAYED, .path = path, .loops = loops};
    return reopen_capture(source, error);
}

/* Returns the frame's length, 0 at the end, or -1. */
static int read_frame(struct hg_source *source, uint8_t *frame, struct hg_error *error)
{
    struct pcap_pkthdr *record;
    const u_char *bytes;
    int result;
    while ((result = pcap_next_ex(source->capture, &record, &bytes)) == PCAP_ERROR_BREAK) {
        if (!source->loops || !source->frames)
            return 0;
        if (reopen_capture(source, error))
            return -1;
    }
    source->frames++;
    if (result != 1)
        return hg_fail(error, "--replay %s: frame %" PRIu64 ": %s; mend the file, for example with editcap",
                       source->path, source->frames, pcap_geterr(source->capture));
    if (record->caplen < RTE_ETHER_HDR_LEN || record->caplen > source->longest)
        return hg_fail(error,
                       "--replay %s: frame %" PRIu64 " has %u bytes; leave out all but those of %d to %u",
                       source->path, source->frames, record->caplen, RTE_ETHER_HDR_LEN, source->longest);
    memcpy(frame, bytes, record->caplen);
    return (int)record->caplen;
}

int hg_source_fill(struct hg_source *source, uint8_t *const frames[], uint16_t lengths[], unsigned *count,
                   struct hg_error *error)
{
    if (!source->path) {
        hg_traffic_make(&source->traffic, frames, lengths, *count);
        return 1;
    }
    for (unsigned i = 0; i < *count; i++) {
        int length = read_frame(source, frames[i], error);
        if (length <= 0) {
            *count = i;
            return length;
        }
        lengths[i] = length;
    }
    return 1;
}
