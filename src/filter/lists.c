#include "filter/lists.h"

#include <search.h>
#include <string.h>

#include "filter/grow.h"
#include "filter/lines.h"

struct known_list {
    uint32_t number;
    bool drops;
    char path[];
};

struct list_reader {
    struct hg_lists *lists;
    const char *path;
    const struct hg_home *protected_home;
    struct hg_notices *notices;
    unsigned masked_count, first_masked_line; /* of the entries that were kept without their host bits */
};

/*
 * A download that breaks off in a prefix length turns a /24 into a /2. Lists also hold short prefixes on
 * purpose, so one is doubted only if it has host bits set, or if it ends the file and could be the start of a
 * longer length. Both arrays are for IPv4, then IPv6.
 */
static const unsigned shortest_masked[2] = {16, 32}, longest_cut_length[2] = {32 / 10, 128 / 10};

static int compare_known(const void *left, const void *right)
{
    const struct known_list *a = left, *b = right;
    return a->drops != b->drops ? a->drops - b->drops : strcmp(a->path, b->path);
}

static int parse_entry(char *line, struct hg_prefix *prefix, bool *masked, struct hg_error *error)
{
    if (*line == '<')
        return hg_refuse(error, "this is a web page, not a list; download the list's plain text");
    if (*line == '{' || *line == '[')
        return hg_refuse(error, "this is JSON; download the list's plain text");
    const char *word = hg_next_word(&line);
    *masked = hg_prefix_parse(word, HG_REFUSE_HOST_BITS, prefix, error) != 0;
    if (*masked && hg_prefix_parse(word, HG_MASK_HOST_BITS, prefix, error))
        return -1;
    if (prefix->width == HG_MAC)
        return hg_refuse(error, "a list holds IP addresses, not MACs; give %s a rule of its own", word);
    const char *extra = hg_next_word(&line);
    if (extra)
        return hg_refuse(error, "'%.80s' follows the address; write one a line, and # or ; before a comment",
                         extra);
    return 0;
}

static const struct hg_prefix *covered_home(const struct hg_home *home, const struct hg_prefix *prefix)
{
    for (unsigned i = 0; home && i < home->count; i++)
        if (hg_prefix_covers(prefix, &home->prefixes[i]))
            return &home->prefixes[i];
    return NULL;
}

/* Returns why the entry looks cut off, with the cure, or NULL. */
static const char *sign_of_a_cut(const struct hg_prefix *prefix, bool masked, bool ends_file)
{
    bool six = prefix->width == HG_IPV6;
    if (masked && prefix->length < shortest_masked[six])
        return "it is very wide and has host bits set; download the list again, or clear them";
    if (ends_file && prefix->length && prefix->length <= longest_cut_length[six])
        return "it is very wide and no newline follows; download the list again, or add one";
    return NULL;
}

static int add_entry(void *context, char *line, unsigned number, bool ends_file, struct hg_error *error)
{
    struct list_reader *reader = context;
    struct hg_lists *lists = reader->lists;
    struct hg_prefix prefix;
    bool masked;
    if (parse_entry(line, &prefix, &masked, error))
        return -1;
    if (++lists->lines > HG_MAX_LIST_ENTRIES)
        return hg_refuse(error, "the lists hold more than %d entries together; merge or shorten them",
                         HG_MAX_LIST_ENTRIES);

    const struct hg_prefix *home = covered_home(reader->protected_home, &prefix);
    if (home) {
        char entry_text[HG_PREFIX_TEXT_SIZE], home_text[HG_PREFIX_TEXT_SIZE];
        hg_notices_add(reader->notices, "%s:%u: skipped %s, which covers the home network %s", reader->path,
                       number, hg_prefix_format(&prefix, entry_text), hg_prefix_format(home, home_text));
        return 0;
    }
    /* Only a drop list can blind the sensors by holding too much. */
    const char *cut = sign_of_a_cut(&prefix, masked, ends_file);
    if (cut) {
        hg_notices_add(reader->notices, "%s:%u: %s %.80s, which looks cut off: %s", reader->path, number,
                       reader->protected_home ? "skipped" : "kept", line, cut);
        if (reader->protected_home)
            return 0;
    } else if (masked && reader->masked_count++ == 0) {
        reader->first_masked_line = number;
    }
    bool six = prefix.width == HG_IPV6;
    lists->entries[six] = hg_grow(lists->entries[six], lists->entry_counts[six], sizeof(struct hg_entry));
    lists->entries[six][lists->entry_counts[six]++] =
        (struct hg_entry){hg_address_value(prefix.bytes, prefix.width), lists->count, prefix.length};
    return 0;
}

int hg_lists_read(struct hg_lists *lists, const char *path, const struct hg_home *protected_home,
                  uint32_t *number, struct hg_notices *notices, struct hg_error *error)
{
    size_t path_size = strlen(path) + 1;
    struct known_list *list = hg_need(malloc(sizeof *list + path_size));
    *list = (struct known_list){.number = lists->count + 1, .drops = protected_home != NULL};
    memcpy(list->path, path, path_size);
    const struct known_list *known = *(void **)hg_need(tsearch(list, &lists->known, compare_known));
    *number = known->number;
    if (known != list) {
        free(list);
        return 0;
    }

    lists->count++;
    size_t lines_before = lists->lines;
    struct list_reader reader = {
        .lists = lists, .path = path, .protected_home = protected_home, .notices = notices};
    if (hg_read_lines(path, "#;", add_entry, &reader, error))
        return -1;
    if (reader.masked_count)
        hg_notices_add(notices,
                       "%s:%u: host bits are set, so the whole network counts; entries like this: %u", path,
                       reader.first_masked_line, reader.masked_count);
    if (lists->lines == lines_before)
        hg_notices_add(notices, "%s: the list is empty, so its rules match nothing", path);
    return 0;
}

static void forget_files(struct hg_lists *lists)
{
    tdestroy(lists->known, free);
    free(lists->entries[0]);
    free(lists->entries[1]);
    lists->known = lists->entries[0] = lists->entries[1] = NULL;
}

void hg_lists_close(struct hg_lists *lists)
{
    hg_ranges_build(&lists->ranges[0], HG_IPV4, lists->entries[0], lists->entry_counts[0], lists->count);
    hg_ranges_build(&lists->ranges[1], HG_IPV6, lists->entries[1], lists->entry_counts[1], lists->count);
    forget_files(lists);
}

void hg_lists_free(struct hg_lists *lists)
{
    forget_files(lists);
    hg_ranges_free(&lists->ranges[0]);
    hg_ranges_free(&lists->ranges[1]);
}
