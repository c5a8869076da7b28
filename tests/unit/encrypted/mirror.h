/* Shows a conversation to a follower as a bad network and a bad mirror would, and checks what it shunts. */
#pragma once

#include "conversation.h"

enum mishap { NO_MISHAP, LOST, LATE, REPEATED, REPEATED_IN_PART, UNREADABLE, TINY, MISHAP_COUNT };

/* Says what befalls the next packet, and how strongly, from 0 to 255. */
typedef enum mishap mishap_fn(void *context, uint8_t *strength);

struct outcome {
    uint64_t sent, shunted; /* bytes of payload */
    unsigned shunted_packets;
    const char *fault; /* the first promise that was broken, or NULL */
};

struct outcome mirror(const struct conversation *conversation, mishap_fn *next_mishap, void *context);
