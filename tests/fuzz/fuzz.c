#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sanitizer/lsan_interface.h>

#include "confine.h"

#pragma weak __lsan_disable
#pragma weak __lsan_enable

/* The dataplane keeps pointers in mapped memory, where the search for leaks does not look. */
static void set_up_for_good(void)
{
    if (__lsan_disable)
        __lsan_disable();
    fuzz_set_up();
    if (__lsan_enable)
        __lsan_enable();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool ready;
    if (!ready) {
        fuzz_confine();
        set_up_for_good();
    }
    ready = true;
    fuzz_run((struct fuzz_bytes){data, size});
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

void fuzz_check_message(const char *text)
{
    fuzz_check(*text);
    for (const uint8_t *c = (const uint8_t *)text; *c; c++)
        fuzz_check((*c >= ' ' || *c == '\t') && *c != 0x7f && !(*c == 0xc2 && (c[1] & 0xe0) == 0x80));
}

uint8_t fuzz_byte(struct fuzz_bytes *rest)
{
    if (!rest->size)
        return 0;
    rest->size--;
    return *rest->data++;
}

struct fuzz_bytes fuzz_until(struct fuzz_bytes *rest, const char *separator)
{
    const uint8_t *end = memmem(rest->data, rest->size, separator, strlen(separator));
    struct fuzz_bytes part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = part.size + (end ? strlen(separator) : 0);
    rest->data += taken;
    rest->size -= taken;
    return part;
}

uint8_t *fuzz_copy(struct fuzz_bytes bytes)
{
    return memcpy(hg_need(malloc(bytes.size)), bytes.data, bytes.size);
}
