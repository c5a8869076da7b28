/*
 * Messages on the feed socket, for the primary, the reader's library and headgatectl run. It needs no DPDK.
 * None of these functions waits, and any thread may call them.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include <headgate/feed.h>

#include "base/error.h"

/* The environment variable that tells a reader its primary's control socket. */
#define HG_CONTROL_VARIABLE "HEADGATE_CONTROL"

/*
 * The environment variable that holds a reader's ticket for its connector, which is a process of headgatectl
 * run. The reader first sends the ticket. The connector then answers each further message with a byte and, if
 * it can, a connection to the primary.
 */
#define HG_CONNECTOR_VARIABLE "HEADGATE_CONNECTOR"
#define HG_TICKET_SIZE 65 /* random hexadecimal digits and a zero byte */

#define HG_MAX_PASSED_DESCRIPTORS 2

/*
 * Connects to the feed socket of the primary with this control socket, or with NULL to the first of the
 * default ones that listens. Returns a non-blocking socket, or a negative errno.
 */
int hg_feed_connect(const char *control);

/* Returns the abstract address of a ticket's connector. That shows half of the ticket to everybody. */
struct sockaddr_un hg_connector_address(const char ticket[HG_TICKET_SIZE]);

/* Returns a message of this version, with as much of the text as fits. */
struct hg_feed_message hg_feed_message_of(enum hg_feed_message_type type, const char *text);

/* Checks a message of which length bytes came from the peer, which is named in the error. Returns 0 or -1. */
int hg_feed_message_check(const struct hg_feed_message *message, size_t length, const char *peer,
                          struct hg_error *error);

/* Sends the bytes and count descriptors as one message. Returns whether it did. */
bool hg_send_with_descriptors(int socket, const void *bytes, size_t length, const int descriptors[],
                              unsigned count);

/* Receives one message like recv. The caller closes the descriptors, of which the missing ones are -1. */
ssize_t hg_receive_with_descriptors(int socket, void *bytes, size_t size,
                                    int descriptors[HG_MAX_PASSED_DESCRIPTORS]);
