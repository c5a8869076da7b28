/* The program's pcap_t for a feed, and the way to libpcap's own functions for every other pcap_t. */
#pragma once

#include <dlfcn.h>

#include "agents/libpcap/capture.h"

/* Marks a function that takes the place of libpcap's. The library exports nothing else. */
#define HG_EXPORT __attribute__((visibility("default")))

/* Yields libpcap's own function of this name. */
#define HG_LIBPCAP(function)                                                                                 \
    ({                                                                                                       \
        static void *_Atomic address;                                                                        \
        if (!address)                                                                                        \
            address = dlsym(RTLD_NEXT, #function);                                                           \
        (__typeof__(&(function)))address;                                                                    \
    })

struct hg_handle {
    /*
     * What the program holds, or NULL while this handle is free. It comes from pcap_open_dead, so libpcap
     * itself answers for the link type and keeps the error text.
     */
    pcap_t *_Atomic pcap;
    struct hg_handle *next;

    char *name;
    /*
     * Once the feed is activated, a second pcap_t with the snap length and precision that were chosen.
     * libpcap takes them from there when it compiles a filter or starts a file.
     */
    pcap_t *activated;
    struct hg_capture capture;
};

/* Returns the name of the feed that a device stands for, or NULL if it is no feed. */
const char *hg_feed_name_of(const char *device);

/* Returns a handle for the named feed, which is not activated yet. Any thread may call it. */
struct hg_handle *hg_handle_create(const char *name);

/* Closes the feed, and frees the handle and its pcap_t. */
void hg_handle_destroy(struct hg_handle *handle);

/* Returns the handle behind a pcap_t, or NULL if that is libpcap's own. A signal handler may call it. */
struct hg_handle *hg_handle_of(const pcap_t *pcap);

/* Sets the text that pcap_geterr returns, and returns status. */
int hg_handle_fail(const struct hg_handle *handle, int status, const char *text);

/* Sets libpcap's usual text for one of its statuses, and returns that status. */
int hg_handle_refuse(const struct hg_handle *handle, int status);
