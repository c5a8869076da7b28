#include "sensor/stall.h"

#include "base/text.h"

#define UNREAD_TIMEOUT (200 * HG_MILLISECOND)

static bool is_stalled(const struct hg_stall *stall, uint64_t now)
{
    return stall->since && now - stall->since >= UNREAD_TIMEOUT && now >= stall->excused_until;
}

const char *hg_stall_fault(struct hg_stall *stall, bool frames_wait, uint64_t position, uint64_t now)
{
    if (position != stall->position)
        *stall = (struct hg_stall){.position = position, .read_at = now};
    if (!frames_wait)
        stall->since = 0;
    else if (!stall->since)
        stall->since = now;
    return is_stalled(stall, now) ? "its frames are not being read" : NULL;
}

bool hg_stall_is_shared(const struct hg_stall *stall, const struct hg_stall *other, uint64_t now)
{
    return is_stalled(stall, now) && other->read_at < stall->since + UNREAD_TIMEOUT / 2;
}
