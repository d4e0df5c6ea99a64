#include "record/sampling/leftovers.h"

#include "gate/removal.h"
#include "record/perf/uprobes.h"

struct error *clear_leftovers(const pid_array *pids, struct warnings *warnings)
{
    /* Only then is it worth looking at every process. */
    size_t probes = 0;
    uprobes_sweep(&probes);
    if (probes > 0)
        sweep_gates(uprobes_owner(), warnings);
    ARRAY_FOR_EACH(pid, pids)
        TRY(*pid > 0 ? clear_gates_of(*pid) : NULL);
    return NULL;
}
