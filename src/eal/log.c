#include "eal/log.h"

#include <stdio.h>
#include <string.h>

#include <rte_common.h>
#include <rte_log.h>

#include "base/error.h"

static char first_error[256];
static bool show_all;

/* The stream's own lock keeps DPDK's threads apart. */
static ssize_t write_log(void *unused __rte_unused, const char *text, size_t length)
{
    int level = rte_log_cur_msg_loglevel();
    /* A critical message is a panic's, after which there is no chance to report it. */
    if (show_all || level <= (int)RTE_LOG_CRIT)
        fwrite(text, 1, length, stderr);
    if (!first_error[0] && level <= (int)RTE_LOG_ERR) {
        snprintf(first_error, sizeof first_error, "%.*s", (int)length, text);
        first_error[strcspn(first_error, "\n")] = '\0';
    }
    return (ssize_t)length;
}

void hg_eal_log_hold(bool verbose)
{
    show_all = verbose;
    /* The stream is never closed, because a driver may keep a pointer to it. */
    rte_openlog_stream(hg_need(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log})));
}

void hg_eal_log_release(void)
{
    rte_openlog_stream(stderr);
    if (!show_all)
        rte_log_set_global_level(RTE_LOG_ERR);
}

const char *hg_eal_first_error(const char *fallback)
{
    return first_error[0] ? first_error : fallback;
}
