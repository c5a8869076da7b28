#include "queue/feed_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define FINAL_SEALS (F_SEAL_FUTURE_WRITE | F_SEAL_SEAL)
#define POPULATE_STEP ((size_t)2 << 20)

static int close_keeping_errno(int descriptor)
{
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

static int create_with_fixed_size(const char *name, size_t size)
{
    int memory = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory >= 0 &&
        (fallocate(memory, 0, 0, (off_t)size) || fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)))
        return close_keeping_errno(memory);
    return memory;
}

/* Other threads cannot map or unmap memory while pages are being mapped, so this goes in short steps. */
static void populate(char *memory, size_t length)
{
    for (size_t at = 0; at < length; at += POPULATE_STEP)
        madvise(memory + at, MIN(POPULATE_STEP, length - at), MADV_POPULATE_WRITE);
}

struct hg_feed_header *hg_feed_memory_create(uint32_t size, int *descriptor, struct hg_error *error)
{
    size_t length = hg_feed_memory_size(size);
    int memory = create_with_fixed_size("headgate-feed", length);
    void *header =
        memory < 0 ? MAP_FAILED : mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (header != MAP_FAILED && fcntl(memory, F_ADD_SEALS, FINAL_SEALS) == 0) {
        populate(header, length);
        *descriptor = memory;
        return header;
    }
    hg_error_set(error, HG_FAILED, "cannot make %u bytes of shared memory: %s; %s", size, strerror(errno),
                 errno == EMFILE ? "raise the limit on open files" : "give it a smaller size=");
    if (header != MAP_FAILED)
        munmap(header, length);
    if (memory >= 0)
        close(memory);
    return NULL;
}

int hg_feed_cursor_create(void)
{
    return create_with_fixed_size("headgate-cursor", sizeof(struct hg_feed_cursor));
}

const struct hg_feed_cursor *hg_feed_cursor_map(int descriptor)
{
    if (fcntl(descriptor, F_ADD_SEALS, FINAL_SEALS))
        return NULL;
    void *cursor =
        mmap(NULL, sizeof(struct hg_feed_cursor), PROT_READ, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    return cursor == MAP_FAILED ? NULL : cursor;
}

void hg_feed_cursor_unmap(const struct hg_feed_cursor *cursor)
{
    if (cursor)
        munmap((void *)cursor, sizeof *cursor);
}
