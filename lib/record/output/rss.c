#include "record/output/rss.h"

void write_rss_readings(struct perf_writer *writer, struct number_set *processes, nanoseconds time)
{
    struct number_set living = {0};
    ARRAY_FOR_EACH(pid, &processes->numbers) {
        uint64_t rss = proc_rss((int32_t)*pid);
        if (rss > 0) {
            number_set_add(&living, *pid);
            perf_write_own(writer, OWN_RSS, (int32_t)*pid, time, rss);
        }
    }
    /* An ended process leaves the sum, but the last one's size stands as the final figure. */
    ARRAY_FOR_EACH(pid, &processes->numbers)
        if (living.numbers.count > 0 && number_set_find(&living, *pid) == NO_ID)
            perf_write_own(writer, OWN_RSS, (int32_t)*pid, time, 0);
    number_set_deinit(processes);
    *processes = living;
}
