#include "confine.h"

#include <netdb.h>
#include <netinet/ether.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/list.h"
#include "config/document.h"
#include "filter/lines.h"
#include "tests/unit/filter/fixture.h"

__typeof__(hg_read_lines) __real_hg_read_lines, __wrap_hg_read_lines;
__typeof__(hg_document_load) __real_hg_document_load, __wrap_hg_document_load;

static char *scratch;

char *fuzz_scratch_path(const char *path)
{
    const char *name = basename(path);
    return hg_format("%s/%s", scratch, strcmp(name, "..") == 0 ? "." : name);
}

int __wrap_hg_read_lines(const char *path, const char *comment_marks, hg_line_handler *handle, void *context,
                         struct hg_error *error)
{
    char *confined = fuzz_scratch_path(path);
    int result = __real_hg_read_lines(confined, comment_marks, handle, context, error);
    free(confined);
    return result;
}

int __wrap_hg_document_load(const char *path, yaml_document_t *document, struct hg_error *error)
{
    char *confined = fuzz_scratch_path(path);
    int result = __real_hg_document_load(confined, document, error);
    free(confined);
    return result;
}

/* These take the place of the C library's for libpcap, which would ask the network. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    (void)host, (void)service, (void)hints, (void)found;
    return EAI_NONAME;
}

int getnetbyname_r(const char *name, struct netent *entry, char *room, size_t size, struct netent **found,
                   int *cause)
{
    (void)name, (void)entry, (void)room, (void)size;
    *found = NULL;
    *cause = HOST_NOT_FOUND;
    return 0;
}

int ether_hostton(const char *host, struct ether_addr *address)
{
    (void)host, (void)address;
    return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void remove_scratch(void)
{
    leave_scratch(NULL);
}

void fuzz_confine(void)
{
    /* libFuzzer's own paths may be relative. */
    char *before = hg_need(get_current_dir_name());
    fuzz_check(enter_scratch(NULL) == 0 && (scratch = get_current_dir_name()) && chdir(before) == 0);
    free(before);
    atexit(remove_scratch);
}

void fuzz_write(const char *name, struct fuzz_bytes bytes)
{
    char *path = fuzz_scratch_path(name);
    unlink(path); /* ext4 would write a truncated file to the disk at once */
    write_bytes(path, (const char *)bytes.data, bytes.size);
    free(path);
}

void fuzz_write_text(const char *name, const char *text)
{
    fuzz_write(name, (struct fuzz_bytes){(const uint8_t *)text, strlen(text)});
}
