/*
 * Nothing in a label stack says what it carries, and a MAC address can begin as IP or a control word does.
 * So each reading is tried, and the one that the bytes bear out best is taken.
 */
#include "packet/evidence.h"
#include "packet/link.h"

enum { LABEL_SIZE = 4, CONTROL_WORD_SIZE = 4 };

/* How plausible a guess is, least first. A matching EtherType counts for more than an IP version alone. */
enum rank {
    IMPLAUSIBLE,
    BARE_BAD_LENGTH,
    EMPTY_CONTROL_WORD,
    BARE_VALID,
    FRAMED_LABELS,
    FRAMED_IP,
    BARE_EXACT,
    FRAMED_EXACT
};

static enum rank rank_bare_ip(const struct hg_cursor *cursor)
{
    enum hg_evidence evidence = hg_payload_evidence(cursor);
    if (evidence < HG_SEEN_BAD_LENGTH)
        return IMPLAUSIBLE;
    /* As a MAC address, 0x45 would begin a multicast group that nobody uses. */
    if (evidence == HG_SEEN_EXACT || (evidence == HG_SEEN_VALID_IP && cursor->at[0] == 0x45))
        return BARE_EXACT;
    return evidence == HG_SEEN_VALID_IP ? BARE_VALID : BARE_BAD_LENGTH;
}

/* Stops at further labels, so that nested guesses cannot multiply. */
static enum rank rank_pseudowire(struct hg_cursor cursor)
{
    while (hg_skip_tag(&cursor, NULL))
        continue;
    if (hg_is_mpls(cursor.type))
        return FRAMED_LABELS;
    enum hg_evidence evidence = hg_payload_evidence(&cursor);
    return evidence == HG_SEEN_EXACT        ? FRAMED_EXACT
           : evidence >= HG_SEEN_BAD_LENGTH ? FRAMED_IP
                                            : IMPLAUSIBLE;
}

static enum rank rank_control_word(struct hg_cursor cursor)
{
    if (!hg_has(&cursor, CONTROL_WORD_SIZE + HG_ETHERNET_SIZE) || hg_ip_version(cursor.at) != 0)
        return IMPLAUSIBLE;
    bool empty = hg_be16(cursor.at) == 0;
    cursor.at += CONTROL_WORD_SIZE;
    enum rank rank = rank_pseudowire(cursor);
    return rank == IMPLAUSIBLE && empty ? EMPTY_CONTROL_WORD : rank;
}

static void guess_payload(struct hg_cursor *cursor)
{
    struct hg_cursor bare = *cursor, framed = *cursor;
    bare.type = hg_type_by_version(cursor);
    framed.type = HG_TYPE_ETHERNET;
    enum rank as_ip = rank_bare_ip(&bare), as_frame = rank_pseudowire(framed);
    enum rank as_control_word = rank_control_word(framed);

    if (as_control_word != IMPLAUSIBLE && as_control_word >= as_frame) {
        cursor->at += CONTROL_WORD_SIZE;
        cursor->type = HG_TYPE_ETHERNET;
    } else if (as_frame > as_ip) {
        cursor->type = HG_TYPE_ETHERNET;
    } else {
        cursor->type = as_ip != IMPLAUSIBLE ? bare.type : HG_TYPE_NONE;
    }
}

static void skip_labels(struct hg_cursor *cursor)
{
    cursor->type = HG_TYPE_NONE;
    while (hg_skip(cursor, LABEL_SIZE)) {
        bool bottom = cursor->at[-2] & 1;
        if (bottom) {
            guess_payload(cursor);
            return;
        }
    }
}

bool hg_skip_tag_or_labels(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    if (hg_skip_tag(cursor, trusted))
        return true;
    if (!hg_is_mpls(cursor->type))
        return false;
    struct hg_cursor payload = *cursor;
    skip_labels(&payload);
    if (payload.type == HG_TYPE_NONE)
        return false;
    *cursor = payload;
    return true;
}
