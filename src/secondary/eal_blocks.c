/*
 * DPDK does not record who owns a block. But librte_eal points to its blocks from static variables, which lie
 * at the same offsets in every process. So a block that has the size of one of ours, that was never written
 * to, and to which no living secondary's variable points, is a dead secondary's.
 *
 * DPDK leaves no cleaner way. rte_eal_init allocates the blocks for service cores whatever its flags, only
 * the secondary itself could free them, and no call but the dump lists a heap. If the dump or the library
 * ever looks different, no variable is learnt and nothing is freed.
 */
#include "secondary/eal_blocks.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "base/error.h"
#include "secondary/process.h"

#define LIBRARY "/librte_eal.so"
#define MAX_VARIABLES 8
/* No block's data starts further behind its header than this. */
#define MAX_HEADER 256

struct hg_heap_block {
    char *header;
    size_t size; /* with the header */
};

static struct {
    unsigned long inode; /* of the library */
    size_t header_size, variable_count;
    struct {
        size_t offset, block_size;
    } variables[MAX_VARIABLES];
    struct hg_heap_blocks at_start; /* which are this process's own */
} eal;

/* Lists the blocks in use. The dump is the only way that DPDK offers to walk its heaps. */
static struct hg_heap_blocks busy_blocks(void)
{
    char *text;
    size_t size;
    FILE *dump = hg_need(open_memstream(&text, &size));
    rte_malloc_dump_heaps(dump);
    fclose(dump);

    static const char start[] = "Malloc element at ";
    struct hg_heap_blocks blocks = {.items = hg_need(calloc(size / sizeof start + 1, sizeof *blocks.items))};
    void *busy = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *length = strstr(line, "len: "), *pad = strstr(line, "pad: ");
        if (busy && length && pad) {
            size_t padding = strtoul(pad + strlen("pad: "), NULL, 16);
            blocks.items[blocks.count++] = (struct hg_heap_block){
                (char *)busy + padding, strtoul(length + strlen("len: "), NULL, 16) - padding};
        }
        if (!strstr(line, "(BUSY)") || sscanf(line, "Malloc element at %p", &busy) != 1)
            busy = NULL;
    }
    free(text);
    return blocks;
}

static bool holds(const struct hg_heap_blocks *blocks, struct hg_heap_block block)
{
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->items[i].header == block.header && blocks->items[i].size == block.size)
            return true;
    return false;
}

static void learn_variable(size_t offset, uintptr_t value)
{
    for (size_t i = 0; i < eal.at_start.count && eal.variable_count < MAX_VARIABLES; i++) {
        const struct hg_heap_block *block = &eal.at_start.items[i];
        size_t distance = value - (uintptr_t)block->header;
        if (distance == 0 || distance > MAX_HEADER || distance >= block->size)
            continue;
        eal.header_size = distance;
        eal.variables[eal.variable_count].offset = offset;
        eal.variables[eal.variable_count++].block_size = block->size;
    }
}

static int learn_variables(struct dl_phdr_info *library, size_t size __rte_unused, void *unused __rte_unused)
{
    if (!strstr(library->dlpi_name, LIBRARY))
        return 0;
    for (unsigned i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (size_t offset = RTE_ALIGN_CEIL(segment->p_vaddr, sizeof(uintptr_t));
             offset + sizeof(uintptr_t) <= segment->p_vaddr + segment->p_memsz; offset += sizeof(uintptr_t))
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
            learn_variable(offset, *(const uintptr_t *)(library->dlpi_addr + offset));
    }
    return 1;
}

void hg_eal_blocks_learn(void)
{
    eal.at_start = busy_blocks();
    if (hg_process_library(getpid(), LIBRARY, &eal.inode))
        dl_iterate_phdr(learn_variables, NULL);
}

static bool is_untouched(struct hg_heap_block block)
{
    const char *data = block.header + eal.header_size;
    return !*data && memcmp(data, data + 1, block.size - eal.header_size - 1) == 0;
}

static bool has_a_known_size(struct hg_heap_block block)
{
    for (size_t i = 0; i < eal.variable_count; i++)
        if (block.size == eal.variables[i].block_size)
            return true;
    return false;
}

struct hg_heap_blocks hg_eal_blocks_find(void)
{
    struct hg_heap_blocks blocks = busy_blocks();
    for (size_t i = blocks.count; i-- > 0;) {
        struct hg_heap_block block = blocks.items[i];
        if (!has_a_known_size(block) || holds(&eal.at_start, block) || !is_untouched(block))
            blocks.items[i] = blocks.items[--blocks.count];
    }
    return blocks;
}

bool hg_eal_blocks_exclude(struct hg_heap_blocks *blocks, pid_t pid)
{
    unsigned long inode = 0;
    uintptr_t base = hg_process_library(pid, LIBRARY, &inode);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int memory = base && inode == eal.inode ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (memory < 0)
        return false;
    bool known = true;
    for (size_t variable = 0; known && variable < eal.variable_count; variable++) {
        char *data = NULL;
        off_t address = (off_t)(base + eal.variables[variable].offset);
        known = pread(memory, &data, sizeof data, address) == sizeof data && data;
        for (size_t i = blocks->count; i-- > 0;)
            if (blocks->items[i].header + eal.header_size == data)
                blocks->items[i] = blocks->items[--blocks->count];
    }
    close(memory);
    return known;
}

static size_t count_of_size(const struct hg_heap_blocks *blocks, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < blocks->count; i++)
        count += blocks->items[i].size == size;
    return count;
}

void hg_eal_blocks_free(const struct hg_heap_blocks *blocks)
{
    if (!blocks->count)
        return;
    /* A dead process leaves one block of each size. If a size is commoner than another, some are not the
     * EAL's. */
    size_t owners = SIZE_MAX;
    for (size_t i = 0; i < eal.variable_count; i++)
        owners = RTE_MIN(owners, count_of_size(blocks, eal.variables[i].block_size));
    /* A process that came and went unseen may have freed its own meanwhile. */
    struct hg_heap_blocks now = hg_eal_blocks_find();
    for (size_t i = 0; i < blocks->count; i++)
        if (count_of_size(blocks, blocks->items[i].size) == owners && holds(&now, blocks->items[i]))
            rte_free(blocks->items[i].header + eal.header_size);
    free(now.items);
}
