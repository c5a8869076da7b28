#include "history/capture_sender.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define QUEUE_SIZE (8u << 20)
#define FRAMES_PER_TURN 64
#define IDLE_SLEEP_MS 2

/* Returns whether more frames wait. */
static bool send_frames(struct hg_message_queue *queue, uint64_t skipped, FILE *stream)
{
    struct hg_captured *captured;
    for (unsigned i = 0; (captured = hg_message_peek(queue)) && i < FRAMES_PER_TURN; i++) {
        captured->skipped = skipped;
        fwrite(captured, sizeof *captured + captured->fate_length + captured->length, 1, stream);
        hg_message_release(queue);
    }
    return captured != NULL;
}

static void send_until_the_end(struct hg_capture_sender *sender, FILE *stream)
{
    struct hg_message_queue *queues = sender->capture.queues;
    fputs("{\"result\":{}}\n", stream);
    for (uint64_t reported = 0; !ferror(stream);) {
        bool is_ending = sender->is_ending, more = false;
        uint64_t skipped = hg_message_queues_skipped(queues, sender->lcores);
        for (unsigned lcore = 0; lcore < sender->lcores; lcore++)
            more |= send_frames(&queues[lcore], skipped, stream);
        if (more)
            continue;
        if (skipped != reported)
            fwrite(&(struct hg_captured){.skipped = reported = skipped}, sizeof(struct hg_captured), 1,
                   stream);
        fflush(stream);
        if (is_ending || poll(&(struct pollfd){.fd = sender->socket}, 1, IDLE_SLEEP_MS) > 0)
            return;
    }
}

static void *send_capture(void *argument)
{
    struct hg_capture_sender *sender = argument;
    hg_message_queues_populate(sender->capture.queues, sender->lcores);
    while (!sender->is_live && !sender->is_ending)
        usleep(IDLE_SLEEP_MS * 1000);
    fcntl(sender->socket, F_SETFL, 0);
    FILE *stream = fdopen(fcntl(sender->socket, F_DUPFD_CLOEXEC, 0), "w");
    if (stream) {
        send_until_the_end(sender, stream);
        fclose(stream);
    }
    sender->has_ended = true;
    return NULL;
}

static void release(struct hg_capture_sender *sender)
{
    close(sender->socket);
    hg_message_queues_free(sender->capture.queues, sender->lcores);
    free(sender->capture.filter);
    free(sender);
}

struct hg_capture_sender *hg_capture_sender_start(const struct hg_live_capture *capture, unsigned lcores,
                                                  int socket)
{
    struct hg_capture_sender *sender = hg_need(malloc(sizeof *sender));
    *sender = (struct hg_capture_sender){.capture = *capture, .lcores = lcores, .socket = socket};
    sender->capture.queues = hg_message_queues_create(lcores, QUEUE_SIZE);
    if (pthread_create(&sender->thread, NULL, send_capture, sender)) {
        release(sender);
        return NULL;
    }
    pthread_setname_np(sender->thread, "hg.capture");
    return sender;
}

void hg_capture_sender_free(struct hg_capture_sender *sender)
{
    sender->is_ending = true;
    if (pthread_timedjoin_np(sender->thread, NULL, &(struct timespec){.tv_sec = time(NULL) + 2})) {
        shutdown(sender->socket, SHUT_RDWR);
        pthread_join(sender->thread, NULL);
    }
    release(sender);
}
