#include "port/offloads.h"

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include <headgate/limits.h>

#include "packet/fields.h"

/* No tunnel or stack of tags puts more than this before the IP header that it carries. */
#define LONGEST_SHIM 320u
#define SMALLEST_SEGMENT 256u

#define GRE_HAS_CHECKSUM 0x80
#define GRE_CHECKSUM_AT 4

static bool is_ipv4(const uint8_t *ip)
{
    return ip[0] >> 4 == 4;
}

/* Whether an unfragmented IP packet begins at this offset and ends exactly with the frame. */
static bool read_layer(const uint8_t *frame, uint32_t length, uint32_t at, struct hg_ip_layer *layer)
{
    const struct rte_ipv4_hdr *ipv4 = (const void *)(frame + at);
    const struct rte_ipv6_hdr *ipv6 = (const void *)(frame + at);
    uint32_t transport;
    if (is_ipv4(frame + at)) {
        transport = at + rte_ipv4_hdr_len(ipv4);
        if (at + rte_be_to_cpu_16(ipv4->total_length) != length || transport < at + sizeof *ipv4 ||
            transport > length || ipv4->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG))
            return false;
        layer->protocol = ipv4->next_proto_id;
    } else {
        transport = at + sizeof *ipv6;
        if (frame[at] >> 4 != 6 || transport + rte_be_to_cpu_16(ipv6->payload_len) != length)
            return false;
        for (layer->protocol = ipv6->proto; hg_is_ipv6_option(layer->protocol) && transport + 2 <= length;) {
            layer->protocol = frame[transport];
            transport += 8 * (frame[transport + 1] + 1u);
        }
    }
    layer->ip = (uint16_t)at;
    layer->transport = (uint16_t)transport;
    return transport + sizeof(struct rte_udp_hdr) <= RTE_MIN(length, (uint32_t)UINT16_MAX);
}

/* Finds the headers by their lengths, which works through any tunnel and needs no word from the kernel. */
static void find_layers(struct hg_segmenter *segmenter)
{
    uint32_t from = RTE_ETHER_HDR_LEN;
    for (uint32_t at = from;
         at <= from + LONGEST_SHIM && at + sizeof(struct rte_ipv4_hdr) < segmenter->length;) {
        struct hg_ip_layer *layer = &segmenter->layers[segmenter->layer_count];
        if (!read_layer(segmenter->frame, segmenter->length, at, layer)) {
            at += 2;
            continue;
        }
        if (++segmenter->layer_count == HG_MOST_IP_LAYERS || layer->protocol == IPPROTO_TCP)
            return;
        at = from = layer->transport;
    }
}

/* Plans to cut the frame if it is TCP and no wire could have carried it. */
static void plan_segments(struct hg_segmenter *segmenter, uint32_t mtu)
{
    const struct hg_ip_layer *inner = &segmenter->layers[segmenter->layer_count - 1];
    const struct rte_tcp_hdr *tcp = (const void *)(segmenter->frame + inner->transport);
    uint32_t longest = RTE_MIN(segmenter->layers[0].ip + mtu, (uint32_t)HG_MAX_FRAME);
    if (inner->protocol != IPPROTO_TCP || segmenter->length <= longest ||
        inner->transport + sizeof *tcp > segmenter->length)
        return;
    uint32_t header_size = inner->transport + 4u * (tcp->data_off >> 4);
    if (header_size < inner->transport + sizeof *tcp || header_size + SMALLEST_SEGMENT > longest)
        return;
    segmenter->at = segmenter->header_size = header_size;
    segmenter->segment_size = longest - header_size;
}

static void plan_datagrams(struct hg_segmenter *segmenter, uint32_t datagram_size)
{
    const struct hg_ip_layer *inner = &segmenter->layers[segmenter->layer_count - 1];
    uint32_t header_size = inner->transport + sizeof(struct rte_udp_hdr);
    if (inner->protocol != IPPROTO_UDP || header_size + datagram_size >= segmenter->length ||
        header_size > HG_MAX_FRAME)
        return;
    segmenter->at = segmenter->header_size = header_size;
    segmenter->segment_size = datagram_size;
}

void hg_segmenter_start(struct hg_segmenter *segmenter, const uint8_t *frame, uint32_t length,
                        struct hg_offloads offloads)
{
    *segmenter = (struct hg_segmenter){.frame = frame, .length = length, .segment_size = length};
    if (offloads.any)
        find_layers(segmenter);
    if (segmenter->layer_count && offloads.datagram_size)
        plan_datagrams(segmenter, offloads.datagram_size);
    else if (segmenter->layer_count)
        plan_segments(segmenter, offloads.mtu);
}

uint32_t hg_segmenter_next_length(const struct hg_segmenter *segmenter)
{
    return segmenter->header_size + RTE_MIN(segmenter->segment_size, segmenter->length - segmenter->at);
}

void hg_segmenter_skip(struct hg_segmenter *segmenter)
{
    segmenter->at += segmenter->segment_size;
}

static void set_lengths(uint8_t *segment, uint32_t length, const struct hg_ip_layer *layer, uint16_t number)
{
    struct rte_ipv4_hdr *ipv4 = (void *)(segment + layer->ip);
    struct rte_ipv6_hdr *ipv6 = (void *)(segment + layer->ip);
    if (is_ipv4(segment + layer->ip)) {
        ipv4->total_length = rte_cpu_to_be_16(length - layer->ip);
        ipv4->packet_id = rte_cpu_to_be_16(rte_be_to_cpu_16(ipv4->packet_id) + number);
        ipv4->hdr_checksum = 0;
        ipv4->hdr_checksum = rte_ipv4_cksum(ipv4);
    } else {
        ipv6->payload_len = rte_cpu_to_be_16(length - layer->ip - sizeof *ipv6);
    }
    if (layer->protocol == IPPROTO_UDP)
        ((struct rte_udp_hdr *)(segment + layer->transport))->dgram_len =
            rte_cpu_to_be_16(length - layer->transport);
}

/* Makes the headers of the whole frame fit the segment that begins at segmenter->at. */
static void adapt_headers(const struct hg_segmenter *segmenter, uint8_t *segment, uint32_t length)
{
    uint32_t before = segmenter->at - segmenter->header_size;
    for (unsigned i = 0; i < segmenter->layer_count; i++)
        set_lengths(segment, length, &segmenter->layers[i], (uint16_t)(before / segmenter->segment_size));
    const struct hg_ip_layer *inner = &segmenter->layers[segmenter->layer_count - 1];
    if (inner->protocol != IPPROTO_TCP)
        return;
    struct rte_tcp_hdr *tcp = (void *)(segment + inner->transport);
    tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + before);
    if (before)
        tcp->tcp_flags &= (uint8_t)~RTE_TCP_CWR_FLAG;
    if (segmenter->at + segmenter->segment_size < segmenter->length)
        tcp->tcp_flags &= (uint8_t) ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
}

static uint16_t pseudo_header_sum(const uint8_t *ip, uint8_t protocol, uint32_t size)
{
    const uint8_t *addresses = ip + (is_ipv4(ip) ? offsetof(struct rte_ipv4_hdr, src_addr)
                                                 : offsetof(struct rte_ipv6_hdr, src_addr));
    const uint16_t parts[] = {rte_raw_cksum(addresses, is_ipv4(ip) ? 8 : 32), rte_cpu_to_be_16(protocol),
                              rte_cpu_to_be_16(size)};
    return rte_raw_cksum(parts, sizeof parts);
}

/* Where the layer's checksum lies in its transport header, or 0 if it has none. */
static uint32_t checksum_offset(const uint8_t *transport, uint32_t size, uint8_t protocol)
{
    if (protocol == IPPROTO_TCP && size >= sizeof(struct rte_tcp_hdr))
        return offsetof(struct rte_tcp_hdr, cksum);
    if (protocol == IPPROTO_UDP && ((const struct rte_udp_hdr *)transport)->dgram_cksum)
        return offsetof(struct rte_udp_hdr, dgram_cksum);
    return protocol == IPPROTO_GRE && transport[0] & GRE_HAS_CHECKSUM ? GRE_CHECKSUM_AT : 0;
}

/*
 * A checksum that was left to the NIC holds only the sum of the pseudo header. In a frame that stays whole,
 * any other is left as it is, right or wrong.
 */
static void complete_checksum(uint8_t *segment, uint32_t length, const struct hg_ip_layer *layer,
                              bool was_cut)
{
    uint8_t *transport = segment + layer->transport;
    uint32_t size = length - layer->transport, offset = checksum_offset(transport, size, layer->protocol);
    unaligned_uint16_t *field = (void *)(transport + offset);
    uint16_t pseudo =
        layer->protocol == IPPROTO_GRE ? 0 : pseudo_header_sum(segment + layer->ip, layer->protocol, size);
    if (!offset || (!was_cut && *field != pseudo))
        return;
    *field = pseudo;
    uint16_t checksum = (uint16_t)~rte_raw_cksum(transport, size);
    *field = !checksum && layer->protocol == IPPROTO_UDP ? UINT16_MAX : checksum;
}

void hg_segmenter_write(struct hg_segmenter *segmenter, uint8_t *segment, uint32_t room)
{
    uint32_t length = hg_segmenter_next_length(segmenter), header_size = segmenter->header_size;
    memcpy(segment, segmenter->frame, header_size);
    memcpy(segment + header_size, segmenter->frame + segmenter->at, RTE_MIN(length, room) - header_size);
    if (header_size)
        adapt_headers(segmenter, segment, length);
    for (unsigned i = segmenter->layer_count; length <= room && i-- > 0;)
        complete_checksum(segment, length, &segmenter->layers[i], header_size != 0);
    hg_segmenter_skip(segmenter);
}
