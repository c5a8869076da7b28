#include "filter/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACES " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
    FILE *file;
    size_t bytes;
    char line[HG_MAX_LINE + 1];
};

/* What word processors and web pages put in place of plain characters. */
static const struct {
    const char *bytes, *name, *cure;
} lookalikes[] = {
    {"\u00a0", "a non-breaking space", "type a plain space"},
    {"\u202f", "a non-breaking space", "type a plain space"},
    {"\u2009", "a thin space", "type a plain space"},
    {"\u3000", "a wide space", "type a plain space"},
    {"\u200b", "a zero-width space", "delete it"},
    {BYTE_ORDER_MARK, "a byte-order mark", "delete it"},
    {"\u2018", "a curly quote", "type a straight one (\")"},
    {"\u2019", "a curly quote", "type a straight one (\")"},
    {"\u201c", "a curly quote", "type a straight one (\")"},
    {"\u201d", "a curly quote", "type a straight one (\")"},
    {"\u201e", "a curly quote", "type a straight one (\")"},
    {"\u2013", "a dash", "type a hyphen (-)"},
    {"\u2014", "a dash", "type a hyphen (-)"},
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static int refuse_nul(const char *line, struct hg_error *error)
{
    if (starts_with(line, "\x1f\x8b") || starts_with(line, "PK\3\4"))
        return hg_refuse(error, "the file is compressed; unpack it first");
    return hg_refuse(error, "a NUL byte, so the file is UTF-16 or not text; save it as UTF-8");
}

/* A line ends at LF, CRLF or CR. Returns 1, 0 at the end of the file, or -1. */
static int read_line(struct reader *reader, struct hg_error *error)
{
    size_t length = 0;
    int c;
    while ((c = getc_unlocked(reader->file)) > 0 && c != '\n' && c != '\r') {
        if (length == HG_MAX_LINE)
            return hg_refuse(error, "the line is longer than %d bytes; write one entry a line", HG_MAX_LINE);
        reader->line[length++] = (char)c;
    }
    reader->line[length] = '\0';
    if (c == '\0')
        return refuse_nul(reader->line, error);
    if (c == '\r') {
        int next = getc_unlocked(reader->file);
        if (next != '\n')
            (void)ungetc(next, reader->file);
    }
    if (ferror_unlocked(reader->file))
        return hg_refuse(error, "cannot be read: %s; check the file", strerror(errno));
    reader->bytes += length + (c != EOF);
    if (reader->bytes > HG_MAX_TEXT_FILE)
        return hg_refuse(error, "the file goes on past %u MiB; name a shorter one", HG_MAX_TEXT_FILE >> 20);
    return c != EOF || length;
}

static int check_character(const char *at, size_t column, struct hg_error *error)
{
    unsigned char c = (unsigned char)*at;
    if (c == '\t' || (c >= ' ' && c <= '~'))
        return 0;
    if (c < 0x80)
        return hg_refuse(error, "a control character (0x%02x) in column %zu; delete it", c, column);
    if (c == 0xc2 && (at[1] & 0xe0) == 0x80)
        return hg_refuse(error, "a control character (U+%04X) in column %zu; delete it", (unsigned char)at[1],
                         column);
    for (size_t i = 0; i < sizeof lookalikes / sizeof *lookalikes; i++)
        if (starts_with(at, lookalikes[i].bytes))
            return hg_refuse(error, "%s in column %zu; %s", lookalikes[i].name, column, lookalikes[i].cure);
    /* Other characters can be part of a file's name. This keeps bytes that are not UTF-8 out of messages. */
    bool continues = c < 0xc0;
    if (continues ? column == 1 || (unsigned char)at[-1] < 0x80 : c > 0xf4 || (at[1] & 0xc0) != 0x80)
        return hg_refuse(error, "byte 0x%02x in column %zu is not UTF-8; save the file as UTF-8", c, column);
    return 0;
}

/* Ends the line before its comment and last spaces, and checks what is left. */
static int strip_and_check_line(char *line, const char *comment_marks, struct hg_error *error)
{
    char quote = '\0';
    size_t end = 0;
    for (size_t i = 0; line[i] && (quote || !strchr(comment_marks, line[i])); i++) {
        if (check_character(line + i, i + 1, error))
            return -1;
        if (line[i] == quote)
            quote = '\0';
        else if (!quote && is_quote(line[i]) && (i == 0 || end < i))
            quote = line[i];
        if (line[i] != ' ' && line[i] != '\t')
            end = i + 1;
    }
    line[end] = '\0';
    return quote ? hg_refuse(error, "a quote is not closed; add %c on the same line", quote) : 0;
}

static int handle_lines(struct reader *reader, const char *path, const char *comment_marks,
                        hg_line_handler *handle, void *context, struct hg_error *error)
{
    for (unsigned number = 1;; number++) {
        int found = read_line(reader, error);
        if (!found)
            return 0;
        char *line = reader->line;
        while (found > 0 && starts_with(line, BYTE_ORDER_MARK)) /* on any line: files get joined */
            line += strlen(BYTE_ORDER_MARK);
        const char *end = found > 0 ? strchr(line, '\0') : NULL;
        if (found < 0 || strip_and_check_line(line, comment_marks, error) ||
            (*line && handle(context, line + strspn(line, SPACES), number,
                             feof_unlocked(reader->file) && strchr(line, '\0') == end, error)))
            return hg_error_locate(error, "%s:%u", path, number);
    }
}

int hg_read_lines(const char *path, const char *comment_marks, hg_line_handler *handle, void *context,
                  struct hg_error *error)
{
    /* O_NONBLOCK, so that a pipe without a writer cannot hold up a reload. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return hg_refuse(error, "%s: %s; check its name and permissions", path, strerror(errno));
    struct stat status = {0};
    if (fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode)) {
        close(descriptor);
        return hg_refuse(error, "%s: is a directory; name a file in it", path);
    }
    fcntl(descriptor, F_SETFL, 0);

    struct reader reader = {.file = hg_need(fdopen(descriptor, "r"))};
    int result = handle_lines(&reader, path, comment_marks, handle, context, error);
    (void)fclose(reader.file);
    if (!result && !reader.bytes && S_ISFIFO(status.st_mode))
        return hg_refuse(error, "%s: the pipe is empty, or was read before; name a file", path);
    return result;
}

char *hg_next_word(char **rest)
{
    char *word = *rest + strspn(*rest, SPACES), *end;
    if (!*word)
        return NULL;
    if (is_quote(*word)) {
        end = strchrnul(word + 1, *word);
        word++;
    } else {
        end = word + strcspn(word, SPACES);
    }
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}
