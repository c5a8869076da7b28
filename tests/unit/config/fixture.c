#include "fixture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char scratch[] = "/tmp/headgate-config-XXXXXX";

int enter_scratch(void **state)
{
    (void)state;
    return !mkdtemp(scratch) || chdir(scratch) || mkdir("etc", 0700) ||
           setenv("RUNTIME_DIRECTORY", "/run/x", 1);
}

int leave_scratch(void **state)
{
    (void)state;
    unlink("etc/h.yaml");
    return rmdir("etc") || rmdir(scratch);
}

static void write_file(const char *bytes, size_t size)
{
    unlink("etc/h.yaml");
    FILE *file = hg_need(fopen("etc/h.yaml", "w"));
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
}

struct hg_config *load(const struct row *row, struct hg_error *error)
{
    if (row->file)
        write_file(row->file, strlen(row->file));
    char *line = hg_format("program %s %s", row->arguments, row->file ? "-c etc/h.yaml" : "");
    struct hg_strings words = words_of(line), untouched = words_of(line);
    struct hg_config *config = hg_config_load(row->program, (int)words.count, words.items, error);
    assert_true(hg_strings_equal(&words, &untouched));
    hg_strings_clear(&words);
    hg_strings_clear(&untouched);
    free(line);
    return config;
}

void assert_holds(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("'%s' is not in: %s", words, text);
}

static void describe_list(FILE *out, const char *name, const struct hg_strings *list)
{
    fprintf(out, "%s=[", name);
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "%s%s", i ? "|" : "", list->items[i]);
    fputs("] ", out);
}

static void describe_sensor(FILE *out, const struct hg_sensor_config *s)
{
    char text[HG_PREFIX_TEXT_SIZE];
    fprintf(out, "{%s target=%s name=%s family=%s %u/%u group=%u weight=%u", s->identity, s->target, s->name,
            s->family, s->family_index, s->family_size, s->group, s->weight);
    if (s->kind == HG_SENSOR_AGENT || s->kind == HG_SENSOR_VXLAN)
        fprintf(out, " output=%s health=%d mtu=%u mac=..%02x", s->output, s->health, s->mtu, s->mac[5]);
    if (s->kind == HG_SENSOR_VXLAN)
        fprintf(out, " src=%s vni=%u", hg_prefix_format(&s->local, text), s->vni);
    fputs("} ", out);
}

static char *describe(const struct hg_config *c)
{
    char *text, prefix[HG_PREFIX_TEXT_SIZE];
    size_t size;
    FILE *out = open_memstream(&text, &size);
    describe_list(out, "eal", &c->eal);
    describe_list(out, "in", &c->inputs);
    describe_list(out, "out", &c->outputs);
    describe_list(out, "rules", &c->rules);
    describe_list(out, "from", &c->drop_from);
    describe_list(out, "to", &c->drop_to);
    fprintf(out, "home%s=", c->home_given ? "!" : "");
    for (unsigned i = 0; i < c->home.count; i++)
        fprintf(out, "%s ", hg_prefix_format(&c->home.prefixes[i], prefix));
    fprintf(out, "inner%s=%d dedup=%" PRIu64 " timeout=%" PRIu64 " idle=%d mode=%d rx=%u tx=%u type=%x ",
            c->tunnels_given ? "!" : "", c->inner, c->dedup, c->flow_timeout / 1000000000, c->idle, c->mode,
            c->rx_lcores, c->tx_lcores, c->ethertype);
    fprintf(out, "buffers=%u flows=%u control=%s metrics=%s check=%d ", c->buffers, c->flows, c->control,
            c->metrics ? c->metrics : "none", c->check);
    if (c->program == HG_SPLITTER)
        fprintf(out, "capture=%s dir=%s force=%d ", c->captures.items[0], c->directory, c->force);
    for (const struct hg_group_config *g = c->groups; g < c->groups + c->group_count; g++) {
        fprintf(out, "<%s key%s=%s %s shunt=%u snap=%u strip=%d decap=%d ", g->name, g->key_given ? "!" : "",
                hg_key_names[g->key], hg_placement_names[g->placement], g->shunt_after, g->trim.snaplen,
                g->trim.strip_vlan, g->trim.decap);
        describe_list(out, "rules", &g->rules);
        fputs("> ", out);
    }
    fprintf(out, "%u sensors ", c->sensor_count);
    for (unsigned i = 0; i < c->sensor_count; i++)
        describe_sensor(out, &c->sensors[i]);
    fclose(out);
    return text;
}

void assert_accepted(const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        struct hg_error error;
        struct hg_config *config = load(row, &error);
        char *text = config ? describe(config) : hg_format("refused: %s", error.text);
        assert_holds(text, row->expected);
        assert_non_null(config);
        free(text);
        hg_config_free(config);
    }
}

void assert_refused(const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        struct hg_error error;
        if (load(row, &error))
            fail_msg("accepted, instead of '%s'", row->expected);
        assert_holds(error.text, row->expected);
        assert_int_equal(error.status, HG_BAD_USAGE);
        assert_null(strchr(error.text, '\n'));
    }
}
