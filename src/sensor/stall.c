#include "sensor/stall.h"

#include "base/text.h"

#define UNREAD_TIMEOUT (200 * HG_MILLISECOND)

const char *hg_stall_fault(struct hg_stall *stall, bool frames_wait, uint64_t position, uint64_t now)
{
    if (position != stall->position)
        stall->since = stall->excused_until = 0;
    stall->position = position;
    if (!frames_wait)
        stall->since = 0;
    else if (!stall->since)
        stall->since = now;
    bool stalled = stall->since && now - stall->since >= UNREAD_TIMEOUT && now >= stall->excused_until;
    return stalled ? "its frames are not being read" : NULL;
}
