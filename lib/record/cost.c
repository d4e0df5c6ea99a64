#include "record/cost.h"

#include "process/proc.h"

#include <math.h>

#define HIT_FACTOR 1.2 /* of the usual call, which lacks the copy of the stack */
#define ASSUMED_HIT 2.5e-6
#define COPIED_EVENT 16e-6
#define SHORTEST_TIME 0.01 /* that /proc can tell from none */
#define MISCOUNTED_SHARE 0.1
#define HIGH_CPUS 0.2
#define HIGH_SLOWDOWN 1.5

void read_cpu_times(struct cost_reading *reading, const struct number_set *pids)
{
    reading->time = time_now();
    reading->user = reading->system = reading->queued = 0;
    reading->between_ticks = 0;
    ARRAY_FOR_EACH(pid, &pids->numbers) {
        struct proc_stat stat = proc_read_stat((int32_t)*pid);
        reading->user += stat.user_time;
        reading->system += stat.system_time;
        reading->queued += proc_time_queued((int32_t)*pid) / pids->numbers.count;
        reading->between_ticks += proc_time_between_ticks((int32_t)*pid);
    }
}

struct cost cost_between(const struct cost_reading *before, const struct cost_reading *after)
{
    double seconds = to_seconds(after->time - before->time);
    double user = fmax(to_seconds(after->user) - to_seconds(before->user), 0);
    double system = fmax(to_seconds(after->system) - to_seconds(before->system), 0);
    double hit = after->usual_call > 0 ? HIT_FACTOR * to_seconds(after->usual_call) : ASSUMED_HIT;
    double for_hits = (double)(after->hits - before->hits) * hit;
    double for_births = (double)(after->copied_events - before->copied_events) * COPIED_EVENT;
    /* It is all spent in the kernel, though the ticks put a part down to the user's code. They
     * may also miss a target that runs in step with them, as on a crowded CPU. */
    double miscounted =
        MISCOUNTED_SHARE * system + fmax(after->between_ticks - before->between_ticks, 0);
    double taken = fmin(for_hits + for_births, system + fmin(user, miscounted));
    double own = fmax(user + system - taken, SHORTEST_TIME);
    double queued = fmax(to_seconds(after->queued) - to_seconds(before->queued), 0);
    double crowding = seconds / fmax(seconds - queued, SHORTEST_TIME);
    return (struct cost){taken / seconds, own / seconds, crowding, 1 + taken / own,
                         for_births > for_hits};
}

/* On a crowded machine a busy target gets little CPU, and is slowed all the same. */
bool cost_is_high(struct cost cost)
{
    return cost.cpus * cost.crowding >= HIGH_CPUS && cost.slowdown >= HIGH_SLOWDOWN;
}
