/*
 * Nothing in a label stack says what it carries, and a MAC address can begin as IP or a control word does.
 * So each reading is tried, and the one that the bytes bear out best is taken.
 */
#include "packet/evidence.h"
#include "packet/link.h"

enum { LABEL_SIZE = 4, CONTROL_WORD_SIZE = 4 };

/* How well a reading is borne out. An EtherType that agrees counts for more than a version alone. */
enum rank {
    UNFOUNDED,
    BARE_MISFIT,
    EMPTY_CONTROL_WORD,
    BARE_SOUND,
    FRAMED_LABELS,
    FRAMED_IP,
    BARE_EXACT,
    FRAMED_EXACT
};

static enum rank rank_bare_ip(const struct hg_cursor *cursor)
{
    enum hg_evidence evidence = hg_weigh(cursor);
    if (evidence < HG_SEEN_MISFIT)
        return UNFOUNDED;
    /* As a MAC address, 0x45 would begin a multicast group that nobody uses. */
    if (evidence == HG_SEEN_EXACT || (evidence == HG_SEEN_SOUND && cursor->at[0] == 0x45))
        return BARE_EXACT;
    return evidence == HG_SEEN_SOUND ? BARE_SOUND : BARE_MISFIT;
}

/* Stops at further labels, so that nested guesses cannot multiply. */
static enum rank rank_pseudowire(struct hg_cursor cursor)
{
    hg_skip_tags(&cursor, NULL);
    if (hg_is_mpls(cursor.type))
        return FRAMED_LABELS;
    enum hg_evidence evidence = hg_weigh(&cursor);
    return evidence == HG_SEEN_EXACT ? FRAMED_EXACT : evidence >= HG_SEEN_MISFIT ? FRAMED_IP : UNFOUNDED;
}

static enum rank rank_control_word(struct hg_cursor cursor)
{
    if (!hg_has(&cursor, CONTROL_WORD_SIZE + HG_ETHERNET_SIZE) || hg_ip_version(cursor.at) != 0)
        return UNFOUNDED;
    bool empty = hg_be16(cursor.at) == 0;
    cursor.at += CONTROL_WORD_SIZE;
    enum rank rank = rank_pseudowire(cursor);
    return rank == UNFOUNDED && empty ? EMPTY_CONTROL_WORD : rank;
}

static void guess_payload(struct hg_cursor *cursor)
{
    struct hg_cursor bare = *cursor, framed = *cursor;
    bare.type = hg_type_by_version(cursor);
    framed.type = HG_TYPE_ETHERNET;
    enum rank as_ip = rank_bare_ip(&bare), as_frame = rank_pseudowire(framed);
    enum rank as_control_word = rank_control_word(framed);

    if (as_control_word != UNFOUNDED && as_control_word >= as_frame) {
        cursor->at += CONTROL_WORD_SIZE;
        cursor->type = HG_TYPE_ETHERNET;
    } else if (as_frame > as_ip) {
        cursor->type = HG_TYPE_ETHERNET;
    } else {
        cursor->type = as_ip != UNFOUNDED ? bare.type : HG_TYPE_NONE;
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

void hg_skip_tags_and_labels(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    for (hg_skip_tags(cursor, trusted); hg_is_mpls(cursor->type); hg_skip_tags(cursor, trusted))
        skip_labels(cursor);
}
