#include "balance/standing.h"

#include <sys/param.h>

#include "base/text.h"

#define CALM (60 * HG_SECOND)
#define FIRST_WAIT (250 * HG_MILLISECOND)
#define MOST_DOUBLINGS 4u

static uint64_t wait_after(unsigned falls)
{
    return falls < 2 ? 0 : FIRST_WAIT << MIN(falls - 2, MOST_DOUBLINGS);
}

bool hg_standing_update(struct hg_standing *standing, bool working, uint64_t now)
{
    bool was_down = standing->down;
    if (!working) {
        if (!was_down)
            standing->falls = now - standing->up_since < CALM ? standing->falls + 1 : 1;
        standing->failing_at = now;
        standing->down = true;
    } else if (was_down && now - standing->failing_at >= wait_after(standing->falls)) {
        standing->up_since = now;
        standing->down = false;
    }
    return standing->down != was_down;
}
