#include "control/service.h"

int main(int argc, char *argv[])
{
    return hg_service_main(HG_DAEMON, argc, argv);
}
