#include "agents/libpcap/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Memory that could shrink would end the reader with SIGBUS. */
static bool always_holds(int memory, size_t size)
{
    struct stat file;
    int seals = fcntl(memory, F_GET_SEALS);
    return seals >= 0 && seals & F_SEAL_SHRINK && fstat(memory, &file) == 0 && (size_t)file.st_size >= size;
}

int hg_feed_map(struct hg_feed_mapping *mapping, const struct hg_feed_message *offer, int frames, int cursor,
                struct hg_error *error)
{
    if (frames < 0 || cursor < 0)
        return hg_fail(error, "its memory did not arrive; raise this program's limit on open files");
    size_t size = hg_feed_memory_size(offer->size);
    if (offer->size < HG_FEED_MIN_SIZE || offer->size > HG_FEED_MAX_SIZE ||
        offer->first_offset >= offer->size || offer->first_offset % sizeof(struct hg_feed_record) ||
        !always_holds(frames, size) || !always_holds(cursor, sizeof *mapping->cursor))
        return hg_fail(error, "the primary offers memory that is not a feed's; see that it is headgate's");

    void *header = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, frames, 0);
    void *own = header == MAP_FAILED
                    ? MAP_FAILED
                    : mmap(NULL, sizeof *mapping->cursor, PROT_READ | PROT_WRITE, MAP_SHARED, cursor, 0);
    if (own == MAP_FAILED) {
        hg_error_set(error, HG_FAILED, "cannot map its %zu bytes: %s; give the feed a smaller size", size,
                     strerror(errno));
        if (header != MAP_FAILED)
            munmap(header, size);
        return -1;
    }
    *mapping = (struct hg_feed_mapping){.header = header,
                                        .cursor = own,
                                        .size = offer->size,
                                        .offset = offer->first_offset,
                                        .next = offer->first_frame,
                                        .written = offer->first_frame};
    return 0;
}

void hg_feed_unmap(struct hg_feed_mapping *mapping)
{
    if (mapping->header) {
        munmap((void *)mapping->header, hg_feed_memory_size(mapping->size));
        munmap(mapping->cursor, sizeof *mapping->cursor);
    }
    *mapping = (struct hg_feed_mapping){0};
}
