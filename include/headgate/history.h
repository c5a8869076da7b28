/* What the writer of a history and its reader agree on. headgate-history(5) describes the records. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define HG_HISTORY_VERSION 1

/* FILE is the newest, and FILE.1 to FILE.7 are ever older. */
#define HG_HISTORY_FILES 8

/* Every line begins with this, the time, and HG_HISTORY_EVENT, so that it can be sorted without parsing. */
#define HG_HISTORY_TIME "{\"time\":\""
#define HG_HISTORY_EVENT "\",\"event\":\""
#define HG_HISTORY_TIME_LENGTH (sizeof "2027-01-02T14:05:00.000000Z" - 1)

struct hg_history_time {
    char text[48];
};

/* Takes nanoseconds since 1970. The texts sort as the times do. */
static inline struct hg_history_time hg_history_time(uint64_t time)
{
    struct hg_history_time result;
    time_t seconds = (time_t)(time / 1000000000);
    struct tm parts;
    size_t length = strftime(result.text, sizeof result.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(result.text + length, sizeof result.text - length, ".%06uZ", (unsigned)(time / 1000 % 1000000));
    return result;
}
