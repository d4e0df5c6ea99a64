#include "base/io/invoker.h"

#include "base/units.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

static uint64_t user, group; /* root's until one is adopted */

const char *invoker_adopt(void)
{
    if (geteuid() != 0 || !parse_number(getenv("SUDO_UID") ?: "", &user) ||
        !parse_number(getenv("SUDO_GID") ?: "", &group))
        user = 0;
    const struct passwd *entry = user ? getpwuid((uid_t)user) : NULL;
    return entry ? entry->pw_dir : NULL;
}

void invoker_give(int descriptor)
{
    if (user)
        (void)!fchown(descriptor, (uid_t)user, (gid_t)group); /* some disks have no owners */
}

void invoker_enter(void)
{
    if (user) {
        setfsgid((gid_t)group);
        setfsuid((uid_t)user);
    }
}

void invoker_leave(void)
{
    if (user) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
}
