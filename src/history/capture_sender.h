/* The thread that sends one capture to its client. It alone waits for that client. */
#pragma once

#include <pthread.h>

#include "record/capture.h"

struct hg_capture_sender {
    struct hg_live_capture capture;
    unsigned lcores;
    int socket;
    pthread_t thread;
    atomic_bool is_live;   /* set by the control thread once every lcore captures */
    atomic_bool is_ending; /* set by it too: what waits is sent, and no more */
    atomic_bool has_ended;
};

/* Takes over the socket and the capture's filter, also on failure, which gives NULL. */
struct hg_capture_sender *hg_capture_sender_start(const struct hg_live_capture *capture, unsigned lcores,
                                                  int socket);

/* Ends the thread and frees all. No lcore may use the capture. It waits only if the thread has not ended. */
void hg_capture_sender_free(struct hg_capture_sender *sender);
