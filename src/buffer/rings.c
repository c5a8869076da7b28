#include "buffer/rings.h"

#include <rte_errno.h>

struct rte_ring *hg_ring_create(const char *name, unsigned slots, int socket, unsigned flags,
                                struct hg_error *error)
{
    struct rte_ring *ring = rte_ring_create(name, slots, socket, flags);
    if (!ring)
        hg_error_set(error, HG_FAILED, "cannot make the ring %s (%s); reserve more hugepages", name,
                     rte_strerror(rte_errno));
    return ring;
}
