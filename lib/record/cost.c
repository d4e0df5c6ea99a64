#include "record/cost.h"

#include "process/proc.h"

#include <math.h>
#include <stdio.h>

#define SECONDS_PER_HIT 2.5e-6
#define SECONDS_PER_COPIED_EVENT 15e-6
#define HIGH_CPUS 0.2
#define HIGH_SLOWDOWN 1.5

void read_cpu_times(struct cost_reading *reading, const struct number_set *pids)
{
    reading->time = time_now();
    reading->user = reading->system = 0;
    ARRAY_FOR_EACH(pid, &pids->numbers) {
        struct proc_stat stat = proc_read_stat((int32_t)*pid);
        reading->user += stat.user_time;
        reading->system += stat.system_time;
    }
}

struct cost cost_between(const struct cost_reading *before, const struct cost_reading *after)
{
    double seconds = to_seconds(after->time - before->time);
    double user = fmax(to_seconds(after->user) - to_seconds(before->user), 0);
    double system = fmax(to_seconds(after->system) - to_seconds(before->system), 0);
    double taken =
        (double)(after->hits - before->hits) * SECONDS_PER_HIT +
        (double)(after->copied_events - before->copied_events) * SECONDS_PER_COPIED_EVENT;
    if (getenv("COST"))
        fprintf(stderr, "s %.2f user %.2f sys %.2f hits %lu copied %lu\n", seconds, user, system,
                after->hits - before->hits, after->copied_events - before->copied_events);
    taken = fmin(taken, system);
    double own = fmax(user + system - taken, 0.01);
    return (struct cost){taken / seconds, own / seconds, 1 + taken / own, false};
}

bool cost_is_high(struct cost cost)
{
    return cost.cpus >= HIGH_CPUS && cost.slowdown >= HIGH_SLOWDOWN;
}
