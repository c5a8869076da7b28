/* tap: a kernel interface, for whatever reads through libpcap. */
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/if_tun.h>

#include "sensor/sensor.h"

static uint64_t write_frames(int tap, struct rte_mbuf *const frames[], unsigned count)
{
    uint64_t failed = 0;
    for (unsigned i = 0; i < count; i++)
        failed |= (uint64_t)(write(tap, hg_bytes(frames[i]), frames[i]->data_len) < 0) << i;
    return failed;
}

static int enable_sysctl(const char *family, const char *name, const char *setting, struct hg_error *error)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/sys/net/%s/conf/%s/%s", family, name, setting);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return 0; /* a kernel without that family */
    int result = file >= 0 && write(file, "1", 1) == 1
                     ? 0
                     : hg_fail(error, "cannot set %s: %s; it must be writable", path, strerror(errno));
    if (file >= 0)
        close(file);
    return result;
}

/* Mirrored broadcasts and router advertisements must neither reach this host's services nor configure it. */
static int isolate_from_host(const char *name, struct hg_error *error)
{
    return enable_sysctl("ipv6", name, "disable_ipv6", error) ||
                   enable_sysctl("ipv4", name, "rp_filter", error)
               ? -1
               : 0;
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
    /* Exclusive, so that mirrored traffic never flows into an interface that is something else's. */
    struct ifreq request = {.ifr_flags = (short)(IFF_TAP | IFF_NO_PI | IFF_TUN_EXCL)};
    strlcpy(request.ifr_name, sensor->config.target, sizeof request.ifr_name);
    int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tap < 0)
        return hg_fail(error, "cannot open /dev/net/tun: %s; load the tun module and allow the device",
                       strerror(errno));

    if (ioctl(tap, TUNSETIFF, &request) == 0) {
        if (isolate_from_host(request.ifr_name, error) == 0 && bring_up(request, error) == 0)
            return hg_io_thread_start(sensor, tap, write_frames, error);
    } else if (errno == EBUSY) {
        hg_error_set(error, HG_BAD_USAGE, "the interface %s exists; choose another name", request.ifr_name);
    } else {
        hg_error_set(error, HG_FAILED, "cannot make the interface %s: %s; this needs CAP_NET_ADMIN",
                     request.ifr_name, strerror(errno));
    }
    close(tap);
    return -1;
}

const struct hg_sensor_ops hg_tap_ops = {.open = open_tap};
