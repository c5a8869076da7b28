#include "config/paths.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

#define PCAP_LIBRARY "libheadgate-pcap.so"

char *hg_default_control_path(const char *program)
{
    const char *service = getenv("RUNTIME_DIRECTORY"), *session = getenv("XDG_RUNTIME_DIR");
    if (service && *service)
        return hg_format("%s/%s.sock", service, program);
    bool personal = geteuid() != 0 && session && *session;
    return hg_format("%s/%s/%s.sock", personal ? session : "/run", program, program);
}

struct hg_strings hg_default_control_paths(void)
{
    struct hg_strings paths = {0};
    hg_strings_take(&paths, hg_default_control_path("headgate"));
    hg_strings_take(&paths, hg_default_control_path("headgate-agent"));
    if (!getenv("RUNTIME_DIRECTORY")) {
        hg_strings_add(&paths, "/run/headgate/headgate.sock");
        hg_strings_add(&paths, "/run/headgate-agent/headgate-agent.sock");
    }
    return paths;
}

char *hg_pcap_library_path(void)
{
    char *program = realpath("/proc/self/exe", NULL), *beside = hg_path_beside(program, PCAP_LIBRARY);
    bool in_build_folder = program && access(beside, F_OK) == 0;
    free(program);
    if (in_build_folder)
        return beside;
    free(beside);
    return hg_format("%s", HG_PCAP_LIBRARY_DIR "/" PCAP_LIBRARY);
}

/* Processes can share a default folder but not a socket, so there the file is named after the socket. */
char *hg_state_path(const char *folder, const char *control, const char *program)
{
    if (folder)
        return hg_format("%s/%s.state", folder, program);
    const char *name = basename(control), *extension = strrchr(name, '.');
    const char *end = extension && strcmp(extension, ".sock") == 0 ? extension : strchr(name, '\0');
    /* systemd separates several folders by colons. */
    const char *service = getenv("STATE_DIRECTORY");
    if (service && *service)
        return hg_format("%.*s/%.*s.state", (int)strcspn(service, ":"), service, (int)(end - name), name);
    return hg_format("%.*s.state", (int)(end - control), control);
}
