#include "port/packet_filters.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "packet/fields.h"

#define MOST_TAGS 3
#define MOST_EXTENSIONS 4
#define FOLDED_BITS 16

/* A little less than fits a slot of a ring. */
#define LONG_FRAME 1900

enum { IPV4_PROTOCOL = 9, IPV4_ADDRESSES = 12, IPV4_SIZE = 20 };
enum { IPV6_PROTOCOL = 6, IPV6_ADDRESSES = 8, IPV6_SIZE = 40 };

/* The scratch memory of the fanout program. */
enum { IP_HEADER, FOLDED, NEXT_HEADER };

struct program {
    unsigned short length;
    struct sock_filter code[BPF_MAXINSNS];
};

static void add(struct program *program, uint16_t code, uint32_t operand)
{
    program->code[program->length++] = (struct sock_filter)BPF_STMT(code, operand);
}

/* Compares the accumulator with the operand, and skips so many instructions. */
static void add_branch(struct program *program, uint16_t test, uint32_t operand, uint8_t if_so,
                       uint8_t if_not)
{
    program->code[program->length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | test, operand, if_so, if_not);
}

static void add_return_if(struct program *program, uint32_t value, uint32_t result)
{
    add_branch(program, BPF_JEQ, value, 0, 1);
    add(program, BPF_RET, result);
}

/* Adds a jump, and returns it for end_jump. */
static unsigned add_jump(struct program *program)
{
    add(program, BPF_JMP | BPF_JA, 0);
    return program->length - 1u;
}

static void end_jump(struct program *program, unsigned jump)
{
    program->code[jump].k = program->length - jump - 1;
}

static int attach(int socket, int level, int option, struct program *program)
{
    struct sock_fprog attached = {program->length, program->code};
    return setsockopt(socket, level, option, &attached, sizeof attached);
}

int hg_packet_filter(int socket, enum hg_interface_reading reading)
{
    if (reading == HG_READ_EVERYTHING)
        return setsockopt(socket, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int));
    struct program program = {0};
    add(&program, BPF_LD | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE));
    add_return_if(&program, PACKET_OUTGOING, 0);
    if (reading == HG_READ_INCOMING_NOT_IP) {
        add(&program, BPF_LD | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PROTOCOL));
        add_return_if(&program, ETH_P_IP, 0);
        add_return_if(&program, ETH_P_IPV6, 0);
    }
    add(&program, BPF_RET, reading == HG_READ_NOTHING ? 0 : UINT32_MAX);
    return attach(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program);
}

void hg_packet_set_queue(int socket, int bytes)
{
    if (setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes) == 0)
        setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes);
}

static const struct ip_layout {
    uint16_t type;
    uint8_t protocol_at, addresses_at, size;
} ip_layouts[] = {{ETH_P_IP, IPV4_PROTOCOL, IPV4_ADDRESSES, IPV4_SIZE},
                  {ETH_P_IPV6, IPV6_PROTOCOL, IPV6_ADDRESSES, IPV6_SIZE}};

bool hg_is_bare_tcp(const uint8_t *frame, uint32_t length)
{
    for (const struct ip_layout *ip = ip_layouts; ip < ip_layouts + RTE_DIM(ip_layouts); ip++)
        if (length >= (uint32_t)ETH_HLEN + ip->size && hg_be16(frame + ETH_HLEN - 2) == ip->type)
            return frame[ETH_HLEN + ip->protocol_at] == IPPROTO_TCP;
    return false;
}

static void add_to_sum(struct program *program, unsigned at)
{
    add(program, BPF_MISC | BPF_TAX, 0);
    add(program, BPF_LD | BPF_ABS | BPF_H, at);
    add(program, BPF_ALU | BPF_ADD | BPF_X, 0);
}

/* Leaves 0 in the accumulator if UDP's checksum is the sum of the pseudo-header, as it is left for a NIC. */
static void add_partial_checksum_test(struct program *program, const struct ip_layout *ip)
{
    const unsigned udp = ETH_HLEN + ip->size;
    add(program, BPF_LD | BPF_ABS | BPF_H, udp + offsetof(struct rte_udp_hdr, dgram_cksum));
    add(program, BPF_ALU | BPF_XOR, UINT16_MAX);
    add(program, BPF_ALU | BPF_ADD, IPPROTO_UDP);
    add_to_sum(program, udp + offsetof(struct rte_udp_hdr, dgram_len));
    for (unsigned at = ETH_HLEN + ip->addresses_at; at < udp; at += 2)
        add_to_sum(program, at);
    add(program, BPF_ALU | BPF_MOD, UINT16_MAX);
}

int hg_packet_filter_joined_udp(int socket, uint32_t bytes)
{
    struct program program = {0};
    for (const struct ip_layout *ip = ip_layouts; ip < ip_layouts + RTE_DIM(ip_layouts); ip++) {
        add(&program, BPF_LD | BPF_ABS | BPF_H, ETH_HLEN - 2);
        add_branch(&program, BPF_JEQ, ip->type, 1, 0);
        unsigned other_type = add_jump(&program);
        add(&program, BPF_LD | BPF_ABS | BPF_B, ETH_HLEN + ip->protocol_at);
        add_return_if(&program, IPPROTO_TCP, 0);
        add_branch(&program, BPF_JEQ, IPPROTO_UDP, 1, 0);
        unsigned other_protocol = add_jump(&program);
        add_partial_checksum_test(&program, ip);
        add_return_if(&program, 0, bytes);
        end_jump(&program, other_type);
        end_jump(&program, other_protocol);
    }
    add(&program, BPF_LD | BPF_LEN, 0);
    add_branch(&program, BPF_JGT, LONG_FRAME, 0, 1);
    add(&program, BPF_RET, bytes);
    add(&program, BPF_RET, 0);
    return attach(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program);
}

/* Loads from this offset after the place that the index register names in the frame. */
static void add_load(struct program *program, uint16_t size, int offset)
{
    add(program, BPF_LD | BPF_IND | size, (uint32_t)(SKF_LL_OFF + offset));
}

/* Leaves the EtherType in the accumulator, and the size of the tags before it in the index register. */
static void add_tag_skipping(struct program *program)
{
    for (unsigned tags = 0; tags <= MOST_TAGS; tags++) {
        add(program, BPF_LDX | BPF_IMM, 4 * tags);
        add_load(program, BPF_H, 2 * ETH_ALEN);
        if (tags == MOST_TAGS)
            break;
        add_branch(program, BPF_JEQ, ETH_P_8021Q, 2, 0);
        add_branch(program, BPF_JEQ, ETH_P_8021AD, 1, 0);
        add_branch(program, BPF_JEQ, ETH_P_QINQ1, 0, (uint8_t)(5 * (MOST_TAGS - tags - 1) + 2));
    }
    add(program, BPF_STX, IP_HEADER);
}

/* Sends the frame to the first queue unless the accumulator names TCP. */
static void add_tcp_check(struct program *program)
{
    add_branch(program, BPF_JEQ, IPPROTO_TCP, 1, 0);
    add(program, BPF_RET, 0);
}

/* Leaves the protocol in the accumulator. It goes no further than a fragment header, as a later one cannot.
 */
static void add_extension_skipping(struct program *program)
{
    enum { AT_NEXT = ETH_HLEN + IPV6_SIZE, AT_LENGTH = AT_NEXT + 1, LENGTH_UNIT = 8 };
    unsigned done[MOST_EXTENSIONS];
    add_load(program, BPF_B, ETH_HLEN + IPV6_PROTOCOL);
    for (unsigned i = 0; i < MOST_EXTENSIONS; i++) {
        add_branch(program, BPF_JEQ, IPPROTO_HOPOPTS, 3, 0);
        add_branch(program, BPF_JEQ, IPPROTO_ROUTING, 2, 0);
        add_branch(program, BPF_JEQ, IPPROTO_DSTOPTS, 1, 0);
        done[i] = add_jump(program);
        add_load(program, BPF_B, AT_NEXT);
        add(program, BPF_ST, NEXT_HEADER);
        add_load(program, BPF_B, AT_LENGTH);
        add(program, BPF_ALU | BPF_ADD, 1);
        add(program, BPF_ALU | BPF_MUL, LENGTH_UNIT);
        add(program, BPF_ALU | BPF_ADD | BPF_X, 0);
        add(program, BPF_MISC | BPF_TAX, 0);
        add(program, BPF_LD | BPF_MEM, NEXT_HEADER);
    }
    for (unsigned i = 0; i < MOST_EXTENSIONS; i++)
        end_jump(program, done[i]);
    add_branch(program, BPF_JEQ, IPPROTO_FRAGMENT, 0, 1);
    add_load(program, BPF_B, AT_NEXT);
}

/* Leaves the exclusive or of the addresses' 32-bit words in the accumulator and in FOLDED. */
static void add_address_folding(struct program *program, int first, int end)
{
    for (int at = first; at < end; at += 4) {
        add(program, BPF_LDX | BPF_MEM, IP_HEADER);
        add_load(program, BPF_W, ETH_HLEN + at);
        if (at > first) {
            add(program, BPF_LDX | BPF_MEM, FOLDED);
            add(program, BPF_ALU | BPF_XOR | BPF_X, 0);
        }
        add(program, BPF_ST, FOLDED);
    }
}

/* The key repeats every 16 bits, so the hash is the exclusive or of one constant for each folded bit. */
static void add_toeplitz_hash(struct program *program)
{
    _Alignas(uint32_t) uint8_t key[HG_LONGEST_RSS_KEY];
    hg_symmetric_rss_key(key);
    add(program, BPF_MISC | BPF_TAX, 0);
    add(program, BPF_ALU | BPF_RSH, FOLDED_BITS);
    add(program, BPF_ALU | BPF_XOR | BPF_X, 0);
    add(program, BPF_ST, FOLDED);
    add(program, BPF_LDX | BPF_IMM, 0);
    for (unsigned bit = 0; bit < FOLDED_BITS; bit++) {
        uint32_t word = 1u << bit;
        add(program, BPF_LD | BPF_MEM, FOLDED);
        add(program, BPF_ALU | BPF_RSH, bit);
        add(program, BPF_ALU | BPF_AND, 1);
        add(program, BPF_ALU | BPF_MUL, rte_softrss(&word, 1, key) % HG_STEERING_BUCKETS);
        add(program, BPF_ALU | BPF_XOR | BPF_X, 0);
        add(program, BPF_MISC | BPF_TAX, 0);
    }
}

/*
 * The two directions of a mirrored connection may come in tunnels with different ends, and stay in order only
 * on one queue. A later fragment does not show whether its UDP is a tunnel, so only TCP is spread. The kernel
 * takes the result modulo the number of sockets, which gives hg_fanout_queue.
 */
static void write_fanout(struct program *program, struct hg_rss_spread spread)
{
    add_tag_skipping(program);
    add_branch(program, BPF_JEQ, ETH_P_IP, 1, 0);
    unsigned not_ipv4 = add_jump(program);
    add_load(program, BPF_B, ETH_HLEN + IPV4_PROTOCOL);
    add_tcp_check(program);
    add_address_folding(program, IPV4_ADDRESSES, IPV4_SIZE);
    unsigned folded = add_jump(program);

    end_jump(program, not_ipv4);
    add_branch(program, BPF_JEQ, ETH_P_IPV6, 1, 0);
    add(program, BPF_RET, 0);
    add_extension_skipping(program);
    add_tcp_check(program);
    add_address_folding(program, IPV6_ADDRESSES, IPV6_SIZE);

    end_jump(program, folded);
    add_toeplitz_hash(program);
    add(program, BPF_ALU | BPF_MOD, spread.buckets);
    add(program, BPF_ALU | BPF_MOD, spread.owners);
    add(program, BPF_RET | BPF_A, 0);
}

/* As hg_sender_queue. */
static void write_fanout_by_sender(struct program *program, unsigned queues)
{
    add(program, BPF_LD | BPF_ABS | BPF_B, (uint32_t)(SKF_LL_OFF + 2 * ETH_ALEN - 1));
    add(program, BPF_ALU | BPF_AND, HG_SENDER_BITS);
    add(program, BPF_MISC | BPF_TAX, 0);
    add(program, BPF_ALU | BPF_DIV, queues);
    add(program, BPF_ALU | BPF_ADD | BPF_X, 0);
    add(program, BPF_ALU | BPF_MOD, queues);
    add(program, BPF_RET | BPF_A, 0);
}

int hg_packet_fanout(const int sockets[], unsigned count, const struct hg_interface_plan *plan)
{
    /* The kernel picks the group's id, so that it is no other process's. */
    uint32_t group = (PACKET_FANOUT_CBPF | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
    for (unsigned i = 0; i < count; i++) {
        socklen_t size = sizeof group;
        if (setsockopt(sockets[i], SOL_PACKET, PACKET_FANOUT, &group, size) ||
            getsockopt(sockets[i], SOL_PACKET, PACKET_FANOUT, &group, &size))
            return -1;
    }
    struct program program = {0};
    if (plan->by_sender)
        write_fanout_by_sender(&program, plan->rx_queues);
    else
        write_fanout(&program, plan->spread);
    return attach(sockets[0], SOL_PACKET, PACKET_FANOUT_DATA, &program);
}
