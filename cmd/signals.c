#include "signals.h"

#include "base/compiler.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t mask_ending_signals(int how)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(how, &signals, NULL);
    return signals;
}

int catch_ending_signals(void)
{
    sigset_t signals = mask_ending_signals(SIG_BLOCK);
    /* A failed write must end in cleaning up, not in sudden death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool take_ending_signals(int descriptor)
{
    bool any = false;
    for (struct signalfd_siginfo taken; read(descriptor, &taken, sizeof taken) > 0;)
        any = true;
    return any;
}

void release_ending_signals(int descriptor)
{
    take_ending_signals(descriptor);
    mask_ending_signals(SIG_UNBLOCK);
}
