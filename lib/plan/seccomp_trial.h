/* Since Linux 6.11 a return probe makes its target issue a system call, uretprobe. Until a later
 * fix that call went through seccomp filters, which do not expect it. Whether this kernel has the
 * fault is tried on a child of our own. */
#pragma once

enum trial_outcome {
    TRIAL_SURVIVED,
    TRIAL_KILLED,
    TRIAL_IMPOSSIBLE /* as without root */
};

enum trial_outcome try_return_probe_under_seccomp(void);
