/* What the benchmarks' plugins share. Any failure ends the program. */
#pragma once

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "base/text.h"

/* The words of an environment variable. */
struct settings {
    const char *name;
    char *words, *rest;
};

/* Release its words with free. */
static inline struct settings read_settings(const char *name)
{
    const char *value = getenv(name);
    char *words = hg_need(strdup(value ? value : ""));
    return (struct settings){name, words, words};
}

static inline const char *next_word(struct settings *settings)
{
    const char *word = strsep(&settings->rest, " ");
    if (!word)
        errx(HG_BAD_USAGE, "%s has too few words; the plugin's source lists them", settings->name);
    return word;
}

static inline uint64_t next_number(struct settings *settings, uint64_t least, uint64_t most)
{
    struct hg_error error;
    uint64_t number;
    if (hg_parse_number(next_word(settings), least, most, &number, &error))
        errx(HG_BAD_USAGE, "%s: %s", settings->name, error.text);
    return number;
}

/* A plugin is loaded before there is a port, or any memory with which to subscribe to its arrival. */
static inline void wait_for_port(void)
{
    while (!rte_eth_dev_is_valid_port(0))
        usleep(100);
}

static inline void add_callback(uint16_t queue, rte_rx_callback_fn callback)
{
    if (!rte_eth_add_first_rx_callback(0, queue, callback, NULL))
        errx(HG_FAILED, "cannot attach to port 0: %s", rte_strerror(rte_errno));
}

static inline void start_thread(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) || pthread_detach(thread))
        errx(HG_FAILED, "cannot start a thread");
}
