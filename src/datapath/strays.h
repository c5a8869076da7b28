/*
 * One lcore must read both legs of a connection to order them. An input picks the queue by the outermost
 * addresses that it can find, so a frame under MPLS or in a tunnel may arrive at another lcore than its
 * answer. Such a frame is a stray. It goes to the lcore that would have got it without its wrapper, which
 * reads its ring of strays as one more leg. Only the lcore that owns a struct hg_strays may use it.
 */
#pragma once

#include "datapath/queue_reader.h"
#include "packet/parse.h"
#include "port/port.h"

/* A tunnel counts as one-way once this many of its frames have come, and none in the other direction. */
#define HG_ONE_WAY_AFTER UINT8_MAX

struct hg_lcore;

/* All inputs must spread their frames as this one does. free releases the result. */
struct hg_strays *hg_strays_create(struct hg_lcore *lcore, const struct hg_port *input);

/* Hands over the strays among the frames of the set. Returns how many frames are left, in their order. */
unsigned hg_strays_send_away(struct hg_strays *strays, const struct hg_parser *parser,
                             struct rte_mbuf *frames[], unsigned count, uint64_t set);

/* Whether the lcore must leave its inputs unread, because another has no room for more strays. */
bool hg_strays_are_backed_up(struct hg_strays *strays);

/* Reads the strays that other lcores have sent to this one. The context is the struct hg_strays. */
hg_read_fn hg_strays_read;
