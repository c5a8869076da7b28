/* Frames from an input. Each part is an action, then the bytes of a frame. */
#pragma once

#include "buffer/pools.h"
#include "fuzz.h"

/* An input ends after so many, to stay quick. */
#define FUZZ_MOST_FRAMES 600

enum fuzz_action {
    FUZZ_WAIT = 7,         /* these bits choose the time that passes first; with none, the burst goes on */
    FUZZ_LONGEST = 1 << 3, /* zeros fill it up to the longest frame */
    FUZZ_REPEAT = 1 << 4,  /* two bytes follow: how many more come, and which of their bytes counts up */
};

/* The bits of an action from this one up are its event, to which the target gives a meaning. */
#define FUZZ_EVENT_SHIFT 5

struct fuzz_step {
    uint8_t event, repeats, counter;
    uint64_t wait;
    uint32_t length;
    struct fuzz_bytes frame;
};

struct fuzz_step fuzz_step(struct fuzz_bytes *rest);

/* One of the step's frames, in a buffer whose other bytes ASan guards. Needs an EAL. */
struct rte_mbuf *fuzz_receive(const struct fuzz_step *step, unsigned repeat);

/* Lifts the guard from the room behind the frame. */
void fuzz_allow_append(struct rte_mbuf *frame, size_t size);

unsigned fuzz_buffers_in_use(void);
