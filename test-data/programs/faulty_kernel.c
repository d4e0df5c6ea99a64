/* Preloaded into perf-leak: claims to be a release in which seccomp filters may see a return
 * probe's system call. WITH_THE_FAULT, such a call also follows as soon as a filter is set. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *system)
{
    int result = (int)syscall(SYS_uname, system);
    strcpy(system->release, "6.12.3");
    return result;
}

#ifdef WITH_THE_FAULT
int faulty_prctl(int option, long a, long b, long c, long d) __asm__("prctl");
int faulty_prctl(int option, long a, long b, long c, long d)
{
    int result = (int)syscall(SYS_prctl, option, a, b, c, d);
    if (option == PR_SET_SECCOMP)
        getppid();
    return result;
}
#endif
