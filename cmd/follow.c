#include "command.h"

int run_follow(int argc, char **argv)
{
    (void)argc;
    return conclude(error_new("`%s` is not built yet", argv[0]));
}
