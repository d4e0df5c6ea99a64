#include "base/io/ending.h"

#include <string.h>
#include <sys/wait.h>

char *describe_ending(uint32_t status)
{
    if (status == ENDING_UNKNOWN)
        return must_strdup("ended");
    int code = (int)status;
    if (WIFSIGNALED(code))
        return must_format("was killed by signal %d (%s)", WTERMSIG(code),
                           strsignal(WTERMSIG(code)));
    return must_format("exited with status %d", WEXITSTATUS(code));
}
