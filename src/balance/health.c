#include "balance/health.h"

#include <sys/param.h>

#include "base/text.h"

#define CALM (60 * HG_SECOND)
#define FIRST_WAIT (250 * HG_MILLISECOND)
#define MOST_DOUBLINGS 4u

static uint64_t wait_after(unsigned falls)
{
    return falls < 2 ? 0 : FIRST_WAIT << MIN(falls - 2, MOST_DOUBLINGS);
}

bool hg_health_update(struct hg_health *health, bool working, uint64_t now)
{
    bool was_down = health->down;
    if (!working) {
        if (!was_down)
            health->failures = now - health->up_since < CALM ? health->failures + 1 : 1;
        health->failing_at = now;
        health->down = true;
    } else if (was_down && now - health->failing_at >= wait_after(health->failures)) {
        health->up_since = now;
        health->down = false;
    }
    return health->down != was_down;
}
