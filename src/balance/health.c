#include "balance/health.h"

#include <sys/param.h>

#include "base/text.h"

#define STABLE_PERIOD (60 * HG_SECOND)
#define FIRST_WAIT (250 * HG_MILLISECOND)
#define MAX_DOUBLINGS 4u

static uint64_t backoff_after(unsigned failures)
{
    return failures < 2 ? 0 : FIRST_WAIT << MIN(failures - 2, MAX_DOUBLINGS);
}

bool hg_health_update(struct hg_health *health, bool working, uint64_t now)
{
    bool was_down = health->down;
    if (!working) {
        if (!was_down)
            health->failures = now - health->up_since < STABLE_PERIOD ? health->failures + 1 : 1;
        health->failing_at = now;
        health->down = true;
    } else if (was_down && now - health->failing_at >= backoff_after(health->failures)) {
        health->up_since = now;
        health->down = false;
    }
    return health->down != was_down;
}
