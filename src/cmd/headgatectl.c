#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/table.h"
#include "ctl/usage.h"

static int run(int argc, char *argv[], struct hg_invocation *invocation, struct hg_error *error)
{
    if (hg_ctl_parse(argc, argv, invocation, error) < 0 ||
        (invocation->command && invocation->command->run(invocation, error) < 0))
        return -1;
    if (fflush(stdout) != 0 || ferror(stdout))
        return hg_fail(error, "standard output: %s; send it elsewhere", strerror(errno));
    return 0;
}

int main(int argc, char *argv[])
{
    struct hg_invocation invocation = {0};
    struct hg_error error = {HG_DONE, ""};
    setlocale(LC_CTYPE, "");
    int outcome = run(argc, argv, &invocation, &error);
    if (outcome < 0)
        hg_print_line(stderr, "headgatectl: %s", error.text);
    free(invocation.client.path);
    return outcome < 0 ? (int)error.status : HG_DONE;
}
