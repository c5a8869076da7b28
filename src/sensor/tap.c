/* tap: a kernel interface, for whatever reads through libpcap. */
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/if_tun.h>

#include "sensor/listeners.h"
#include "sensor/sensor.h"
#include "sensor/tap_isolation.h"

/* The kernel's list can skip a socket if another closes while it is read, so one miss proves nothing. */
#define MISSES_TOLERATED 1

static unsigned write_frames(struct hg_sensor *sensor, struct rte_mbuf *const frames[], unsigned count)
{
    int tap = sensor->io_thread.descriptor;
    unsigned written = 0;
    while (written < count && write(tap, hg_bytes(frames[written]), frames[written]->data_len) >= 0)
        written++;
    return written;
}

static int bring_up(struct ifreq request, struct hg_error *error)
{
    int control = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    request.ifr_mtu = HG_MAX_FRAME; /* readers size their buffers by it */
    int result = ioctl(control, SIOCSIFMTU, &request);
    request.ifr_flags = IFF_UP | IFF_NOARP;
    if (result || ioctl(control, SIOCSIFFLAGS, &request))
        result = hg_fail(error, "cannot bring %s up: %s; this needs CAP_NET_ADMIN", request.ifr_name,
                         strerror(errno));
    close(control);
    return result;
}

static int open_tap(struct hg_sensor *sensor, struct hg_error *error)
{
    static const struct hg_io_writer writer = {.write = write_frames};
    /* Exclusive, so that mirrored traffic never flows into an interface that is something else's. */
    struct ifreq request = {.ifr_flags = (short)(IFF_TAP | IFF_NO_PI | IFF_TUN_EXCL)};
    strlcpy(request.ifr_name, sensor->config.target, sizeof request.ifr_name);
    int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tap < 0)
        return hg_fail(error, "cannot open /dev/net/tun: %s; load the tun module and allow the device",
                       strerror(errno));

    if (ioctl(tap, TUNSETIFF, &request) == 0) {
        sensor->interface = if_nametoindex(request.ifr_name);
        if (hg_isolate_from_host(request.ifr_name, sensor->interface, error) == 0 &&
            bring_up(request, error) == 0)
            return hg_io_thread_start(sensor, tap, &writer, error);
    } else if (errno == EBUSY) {
        hg_error_set(error, HG_BAD_USAGE, "the interface %s exists; choose another name", request.ifr_name);
    } else {
        hg_error_set(error, HG_FAILED, "cannot make the interface %s: %s; this needs CAP_NET_ADMIN",
                     request.ifr_name, strerror(errno));
    }
    close(tap);
    return -1;
}

static const char *tap_fault(struct hg_sensor *sensor, uint64_t now)
{
    struct hg_sensor_watch *watch = &sensor->watch;
    uint64_t written_before = sensor->io_thread.written_seen;
    const char *fault = hg_io_thread_fault(sensor, now);
    if (!sensor->config.health || hg_has_listener(sensor->interface, now)) {
        watch->misses_left = 1 + MISSES_TOLERATED;
        watch->unheard = 0;
        return fault;
    }
    /* The kernel takes every frame, whether or not anyone listens. */
    watch->unheard += sensor->io_thread.written_seen - written_before;
    watch->misses_left -= watch->misses_left > 0;
    if (watch->misses_left)
        return fault;
    watch->lost += watch->unheard;
    watch->unheard = 0;
    return fault ? fault : HG_NO_READER;
}

const struct hg_sensor_ops hg_tap_ops = {.open = open_tap, .fault = tap_fault};
