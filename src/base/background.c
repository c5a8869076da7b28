#include "base/background.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"

struct job {
    void (*work)(void *argument);
    void *argument;
};

static atomic_uint running;

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->work(job->argument);
    free(job);
    running--;
    return NULL;
}

void hg_run_in_background(void (*work)(void *argument), void *argument)
{
    struct job *job = hg_need(malloc(sizeof *job));
    *job = (struct job){work, argument};
    running++;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_job, job) == 0)
        pthread_detach(thread);
    else
        run_job(job);
}

unsigned hg_background_count(void)
{
    return running;
}
