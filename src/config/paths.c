#include "config/paths.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/list.h"

char *hg_default_control_path(const char *program)
{
    const char *service = getenv("RUNTIME_DIRECTORY"), *session = getenv("XDG_RUNTIME_DIR");
    if (service && *service)
        return hg_format("%s/%s.sock", service, program);
    bool personal = geteuid() != 0 && session && *session;
    return hg_format("%s/%s/%s.sock", personal ? session : "/run", program, program);
}
