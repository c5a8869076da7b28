#include "agents/programs.h"
#include "control/service.h"

int main(int argc, char *argv[])
{
    return hg_service_main(HG_DAEMON, hg_reader_programs, argc, argv);
}
