#include "config/document.h"

#include <errno.h>
#include <stdbool.h>

/* libyaml's time grows with the square of the depth and of the anchors, and aliases multiply the size. */
enum { MAX_BYTES = 1 << 20, MAX_DEPTH = 8, MAX_REFERENCES = 1000, LONGEST_SCALAR = 16384 };

#define FENCE "```"

struct source {
    const char *path;
    unsigned char *bytes;
    size_t size;
};

struct event_counts {
    unsigned documents, depth, references;
};

static int read_source(struct source *source, struct hg_error *error)
{
    FILE *file = fopen(source->path, "re");
    if (file)
        source->size = fread(source->bytes, 1, MAX_BYTES + 1, file);
    int failure = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (failure)
        return hg_refuse(error, "%s: %s; give --config a YAML file that this user can read", source->path,
                         strerror(failure));
    if (source->size > MAX_BYTES)
        return hg_refuse(error,
                         "%s: the file is larger than 1 MiB; keep long lists of addresses in rules files",
                         source->path);
    return 0;
}

/*
 * Refuses what comes with text pasted from a web page: a Markdown fence before the first line, and no-break
 * spaces, which YAML takes for letters. Those are allowed in comments and quotes.
 */
static int check_pasted_text(const struct source *source, struct hg_error *error)
{
    if (source->size >= strlen(FENCE) && memcmp(source->bytes, FENCE, strlen(FENCE)) == 0)
        return hg_refuse(error,
                         "%s:1: this line is a Markdown fence; delete the lines that start with " FENCE,
                         source->path);
    size_t line = 1;
    bool exempt = false;
    for (const unsigned char *c = source->bytes; c + 1 < source->bytes + source->size; c++) {
        line += *c == '\n';
        exempt = *c != '\n' && (exempt || *c == '#' || *c == '"' || *c == '\'');
        if (!exempt && c[0] == 0xc2 && c[1] == 0xa0)
            return hg_refuse(error, "%s:%zu: this line holds a no-break space; replace it with a plain one",
                             source->path, line);
    }
    return 0;
}

static int refuse_syntax(const struct source *source, const yaml_parser_t *parser, struct hg_error *error)
{
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < source->size; i++)
            line += source->bytes[i] == '\n';
        return hg_refuse(error, "%s:%zu: %s; save the file as plain UTF-8 text", source->path, line, problem);
    }
    char context[128] = "";
    if (parser->context)
        snprintf(context, sizeof context, " %s from line %zu", parser->context,
                 parser->context_mark.line + 1);
    return hg_refuse(error,
                     "%s:%zu: %s%s; write 'key: value', indent evenly with spaces and not tabs, and quote a "
                     "value that holds ': ' or starts with a sign",
                     source->path, parser->problem_mark.line + 1, problem, context);
}

/* Returns the error message for an event that exceeds a limit, or else NULL. */
static const char *check_event(const yaml_event_t *event, struct event_counts *event_counts)
{
    const yaml_char_t *anchor = NULL, *tag = NULL;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        event_counts->documents++;
        return NULL;
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        event_counts->depth--;
        return NULL;
    case YAML_SEQUENCE_START_EVENT:
        event_counts->depth++;
        anchor = event->data.sequence_start.anchor;
        break;
    case YAML_MAPPING_START_EVENT:
        event_counts->depth++;
        anchor = event->data.mapping_start.anchor;
        break;
    case YAML_ALIAS_EVENT:
        anchor = event->data.alias.anchor;
        break;
    case YAML_SCALAR_EVENT:
        if (!event->data.scalar.length && !event_counts->depth)
            return NULL; /* an empty document, as after a last "---" */
        if (event->data.scalar.length > LONGEST_SCALAR)
            return "the value is longer than 16 KiB; look for a quote left open, or write a list";
        if (strlen((const char *)event->data.scalar.value) != event->data.scalar.length)
            return "the value holds a NUL character; remove it";
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
        break;
    default:
        return NULL;
    }
    if (event_counts->documents > 1)
        return "this is a second YAML document; remove the '---' before it";
    if (event_counts->depth > MAX_DEPTH)
        return "this is nested too deeply; see headgate.yaml(5) for the layout";
    if (anchor && ++event_counts->references > MAX_REFERENCES)
        return "there are more than 1,000 anchors and aliases; write the values out";
    if (tag && tag[0] == '!')
        return "tags such as !include are not supported; write the value itself, in quotes if it starts with "
               "!";
    return NULL;
}

static int check_bounds(const struct source *source, yaml_parser_t *parser, struct hg_error *error)
{
    struct event_counts event_counts = {0};
    for (bool ended = false; !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return refuse_syntax(source, parser, error);
        const char *complaint = check_event(&event, &event_counts);
        size_t line = event.start_mark.line + 1;
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (complaint)
            return hg_refuse(error, "%s:%zu: %s", source->path, line, complaint);
    }
    return 0;
}

/* Without a document, only checks the bounds. */
static int parse(const struct source *source, yaml_document_t *document, struct hg_error *error)
{
    yaml_parser_t parser;
    hg_need(yaml_parser_initialize(&parser) ? &parser : NULL);
    yaml_parser_set_input_string(&parser, source->bytes, source->size);
    int result = 0;
    if (!document)
        result = check_bounds(source, &parser, error);
    else if (!yaml_parser_load(&parser, document))
        result = refuse_syntax(source, &parser, error);
    yaml_parser_delete(&parser);
    return result;
}

int hg_document_load(const char *path, yaml_document_t *document, struct hg_error *error)
{
    struct source source = {.path = path, .bytes = hg_need(malloc(MAX_BYTES + 1))};
    bool failed = read_source(&source, error) || check_pasted_text(&source, error) ||
                  parse(&source, NULL, error) || parse(&source, document, error);
    free(source.bytes);
    return failed ? -1 : 0;
}
