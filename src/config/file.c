#include "config/document.h"
#include "config/settings.h"
#include "config/values.h"

struct reader {
    struct hg_settings *settings;
    yaml_document_t document;
    struct hg_error *error;
};

static unsigned line_of(const yaml_node_t *node)
{
    return (unsigned)node->start_mark.line + 1;
}

#define refuse_at(reader, node, ...)                                                                         \
    (hg_error_set((reader)->error, HG_BAD_USAGE, __VA_ARGS__),                                               \
     hg_error_locate((reader)->error, "%s:%u", (reader)->settings->file, line_of(node)))

static const yaml_node_t *node_at(struct reader *reader, int index)
{
    return yaml_document_get_node(&reader->document, index);
}

/* NULL for a list or a mapping. */
static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0);
}

static int read_value(struct reader *reader, const struct hg_option *option, const yaml_node_t *node,
                      int group)
{
    if (node->type == YAML_MAPPING_NODE && option->type == &hg_sensors_value)
        return refuse_at(reader, node,
                         "%s: this is a mapping; write KIND:TARGET,name=NAME with no space after the colon",
                         option->name);
    if (!text_of(node))
        return refuse_at(reader, node, "%s: this is a %s; write '%s: %s'%s", option->name,
                         node->type == YAML_MAPPING_NODE ? "mapping" : "list", option->name,
                         option->argument ? option->argument : "true",
                         option->type->list ? ", or a flat list" : "");
    if (!hg_option_serves(option, reader->settings->program))
        return 0;
    return hg_settings_add(reader->settings, option, is_null(node) ? "" : text_of(node), line_of(node), group,
                           reader->error);
}

static int read_values(struct reader *reader, const struct hg_option *option, const yaml_node_t *node,
                       int group)
{
    if (option->type->list && is_null(node))
        return 0;
    if (!option->type->list || node->type != YAML_SEQUENCE_NODE)
        return read_value(reader, option, node, group);
    for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++)
        if (read_value(reader, option, node_at(reader, *item), group))
            return -1;
    return 0;
}

static bool is_groups(const char *key)
{
    return strcmp(key, "groups") == 0 || strcmp(key, "group") == 0;
}

/* The splitter takes the file of a daemon or an agent, and passes over what is theirs alone. */
static int find_option(struct reader *reader, const yaml_node_t *key, int group,
                       const struct hg_option **option)
{
    const char *name = text_of(key);
    enum hg_program program = reader->settings->program;
    enum hg_scope scope = group == HG_TOP_LEVEL ? HG_IN_FILE : HG_IN_GROUP;
    *option = hg_option_find(name, scope);
    if (*option && (program == HG_SPLITTER || hg_option_serves(*option, program)))
        return 0;
    if (*option)
        return refuse_at(reader, key, "'%s' is not a key of %s; remove it", name, hg_program_names[program]);
    if (hg_option_find(name, HG_IN_FILE))
        return refuse_at(reader, key, "'%s' cannot differ by group; move it to the top level", name);
    if (hg_option_find(name, HG_ON_COMMAND_LINE))
        return refuse_at(reader, key, "'%s' works only on the command line; remove it", name);
    if (strcmp(name, "<<") == 0)
        return refuse_at(reader, key,
                         "merge keys are not supported; what groups share can stand at the top level");
    const char *meant = hg_option_nearest(name, program == HG_SPLITTER ? HG_DAEMON : program, scope);
    if (!meant)
        return refuse_at(reader, key, "'%.80s' is not a key; headgate.yaml(5) lists them", name);
    return refuse_at(reader, key, "'%.80s' is not a key; did you mean '%s'?", name, meant);
}

static const char *canonical_key(const char *key)
{
    const struct hg_option *option = hg_option_find(key, HG_IN_FILE);
    return option ? option->name : is_groups(key) ? "groups" : key;
}

/* Gives a pair's key if it is text that no earlier pair has, under any of its names if it is an option. */
static const yaml_node_t *new_key(struct reader *reader, const yaml_node_t *mapping,
                                  const yaml_node_pair_t *pair, bool option)
{
    const yaml_node_t *key = node_at(reader, pair->key);
    if (!text_of(key)) {
        refuse_at(reader, key, "a list or a mapping stands where a key should; write 'key: value'");
        return NULL;
    }
    for (const yaml_node_pair_t *earlier = mapping->data.mapping.pairs.start; earlier < pair; earlier++) {
        const yaml_node_t *other = node_at(reader, earlier->key);
        const char *a = text_of(key), *b = text_of(other);
        if (strcmp(option ? canonical_key(a) : a, option ? canonical_key(b) : b) == 0) {
            refuse_at(reader, key,
                      "'%.80s' repeats line %u; keep one, with a list if it takes several values", a,
                      line_of(other));
            return NULL;
        }
    }
    return key;
}

/* Reads the options of the top level or of a group. Only the top level passes somewhere to put its groups. */
static int read_options(struct reader *reader, const yaml_node_t *node, int group, const yaml_node_t **groups)
{
    if (is_null(node))
        return 0;
    if (node->type != YAML_MAPPING_NODE)
        return refuse_at(reader, node, "%s; write lines like '%s', with a space after the colon",
                         groups ? "the file is not a mapping of options" : "a group is a mapping of options",
                         groups ? "input: 0" : "sensors: ring:probe");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = new_key(reader, node, pair, true), *value = node_at(reader, pair->value);
        const struct hg_option *option;
        if (!key)
            return -1;
        if (groups && is_groups(text_of(key)))
            *groups = value;
        else if (find_option(reader, key, group, &option) || read_values(reader, option, value, group))
            return -1;
    }
    return 0;
}

static int read_groups(struct reader *reader, const yaml_node_t *node)
{
    struct hg_settings *settings = reader->settings;
    if (node->type != YAML_MAPPING_NODE)
        return refuse_at(reader, node,
                         "groups: this is not a mapping; write each group as 'NAME:', with no dash, and its "
                         "options indented below");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = new_key(reader, node, pair, false);
        if (!key)
            return -1;
        size_t group = settings->group_names.count;
        if (group == HG_MAX_GROUPS)
            return refuse_at(reader, key, "there are too many groups; keep at most %d", HG_MAX_GROUPS);
        if (hg_check_name(text_of(key), HG_NAME_SIZE - 1, reader->error))
            return hg_error_locate(reader->error, "%s:%u: groups", settings->file, line_of(key));
        hg_strings_add(&settings->group_names, text_of(key));
        settings->group_lines[group] = line_of(key);
        if (read_options(reader, node_at(reader, pair->value), (int)group, NULL))
            return -1;
    }
    return 0;
}

int hg_settings_from_file(struct hg_settings *settings, struct hg_error *error)
{
    struct reader reader = {.settings = settings, .error = error};
    if (hg_document_load(settings->file, &reader.document, error))
        return -1;
    const yaml_node_t *root = yaml_document_get_root_node(&reader.document), *groups = NULL;
    int result = root ? read_options(&reader, root, HG_TOP_LEVEL, &groups) : 0;
    if (!result && groups && !is_null(groups))
        result = read_groups(&reader, groups);
    yaml_document_delete(&reader.document);
    return result;
}
