#include "command.h"

int run_record(int argc, char **argv)
{
    (void)argc;
    return conclude(error_new("`%s` is not built yet", argv[0]));
}
