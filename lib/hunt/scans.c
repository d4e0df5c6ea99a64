#include "hunt/scans.h"

#include "base/io/clock.h"
#include "base/io/file.h"
#include "findings/reach/between.h"
#include "gate/mapping.h"
#include "process/image/live.h"
#include "scan/result/scan.h"
#include "scan/stored/encoding.h"

#include <poll.h>

/* Among hundreds of workers, the largest say enough. */
#define LONGEST_ROUND (10 * SECOND)
#define RETRYING_TIME (5 * SECOND)
#define RETRY_PERIOD_MS 250

static struct scan_result read_resident_memory(int32_t pid)
{
    int32_t tid = proc_live_thread(pid);
    uint64_t other = proc_status_number(tid, "RssAnon");
    uint64_t files = proc_status_number(tid, "RssFile") + proc_status_number(tid, "RssShmem");
    return (struct scan_result){.pid = pid,
                                .is_traced_only = true,
                                .time = clock_now(),
                                .resident = {other + files, .files = files, .other = other}};
}

/* 0 if it is gone. */
static nanoseconds age_of(int32_t pid)
{
    const nanoseconds birth = proc_read_stat(pid).birth;
    const nanoseconds now = time_now();
    const nanoseconds real_age = time_by_clock(CLOCK_BOOTTIME) - birth;
    const nanoseconds then = now - MIN(now, real_age);
    return birth > 0 ? real_age + (clock_at(now) - now) - (clock_at(then) - then) : 0;
}

static void note_missing(struct hunt_scans *scans, int32_t pid, enum scan_moment moment,
                         const char *cause)
{
    ARRAY_PUSH(&scans->missing,
               (struct missing_scan){
                   pid, must_format("%s, %s", moment == SCAN_BEFORE ? "at the start" : "at the end",
                                    cause)});
}

/* Another tool may be holding the process for a moment. */
static struct error *walk(const struct hunt_scans *scans, int32_t pid, struct scan_result *result)
{
    const struct scan_request request = {.wants_contents = scans->wants_contents};
    for (;;) {
        struct error *error = scan_process(pid, scans->max_pause, &request, result);
        if (!error || error->code != IMAGE_CANNOT_HOLD || time_now() > scans->last_retry ||
            poll(&(struct pollfd){scans->stop, POLLIN, 0}, 1, RETRY_PERIOD_MS) > 0)
            return error;
        error_free(error);
    }
}

/* If the heap cannot be walked, the result has only the resident memory. */
static struct stored_scan take(struct hunt_scans *scans, int32_t pid, enum scan_moment moment,
                               bool walks)
{
    struct stored_scan scan = {.moment = moment};
    struct error *error = walks ? walk(scans, pid, &scan.result) : NULL;
    if (error && error->code != IMAGE_PROCESS_GONE)
        note_missing(scans, pid, moment, error->message);
    if (error || !walks)
        scan.result = read_resident_memory(pid);
    error_free(error);
    scan_result_leave_out(&scan.result, gates_resident_bytes(pid));
    scan.time = scan.result.time;
    scan.age = age_of(pid);
    return scan;
}

static void keep_if(struct hunt_scans *scans, struct stored_scan scan, bool is_wanted)
{
    if (is_wanted && scan.result.resident.total > 0)
        ARRAY_PUSH(&scans->list, scan);
    else
        stored_scan_deinit(&scan);
}

struct sized_process {
    uint64_t rss;
    int32_t pid;
};

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(((const struct sized_process *)right)->rss,
                   ((const struct sized_process *)left)->rss);
}

void hunt_scans_take_first(struct hunt_scans *scans, const pid_array *pids)
{
    AUTO_FREE ARRAY(struct sized_process) processes = {0};
    ARRAY_FOR_EACH(pid, pids)
        ARRAY_PUSH(&processes,
                   (struct sized_process){pid == pids->items ? UINT64_MAX : proc_rss(*pid), *pid});
    ARRAY_SORT(&processes, compare_sizes);
    scans->start = clock_now();
    scans->last_retry = time_now() + RETRYING_TIME;
    ARRAY_FOR_EACH(process, &processes) {
        if (process == processes.items ||
            (clock_now() - scans->start < LONGEST_ROUND && !is_readable_now(scans->stop)))
            keep_if(scans, take(scans, process->pid, SCAN_BEFORE, scans->may_walk), true);
        else if (scans->may_walk)
            note_missing(scans, process->pid, SCAN_BEFORE, "larger processes took all the time");
    }
    scans->first_count = scans->list.count;
}

/* The id may be a stranger's by now, who must not be paused. */
static bool still_runs(const struct stored_scan *first)
{
    return age_of(first->result.pid) >= first->age;
}

void hunt_scans_take_later(struct hunt_scans *scans)
{
    hunt_scans_drop_later(scans);
    scans->last_retry = time_now() + RETRYING_TIME;
    for (size_t i = 0; i < scans->first_count; i++) {
        const struct stored_scan first = scans->list.items[i];
        if (!still_runs(&first))
            continue;
        struct stored_scan later =
            take(scans, first.result.pid, SCAN_LATER, !first.result.is_traced_only);
        /* One whose heap could not be walked again must be known to be missing. */
        keep_if(scans, later,
                later.result.is_traced_only ||
                    later.result.program_entry == first.result.program_entry);
    }
}

void hunt_scans_drop_later(struct hunt_scans *scans)
{
    while (scans->list.count > scans->first_count)
        stored_scan_deinit(&scans->list.items[--scans->list.count]);
}

void hunt_scans_deinit(struct hunt_scans *scans)
{
    ARRAY_FREE_EACH(scan, &scans->list, stored_scan_deinit(scan));
    ARRAY_FREE_EACH(missing, &scans->missing, free(missing->reason));
}

void hunt_scans_encode(const struct hunt_scans *scans, byte_array *encoded)
{
    ARRAY_FOR_EACH(scan, &scans->list)
        encode_scan(scan, encoded);
    ARRAY_FOR_EACH(missing, &scans->missing)
        encode_scan(&(struct stored_scan){.failure = missing->reason, .result.pid = missing->pid},
                    encoded);
}

bool hunt_scans_have_heap(const struct hunt_scans *scans)
{
    ARRAY_FOR_EACH(scan, &scans->list)
        if (!scan->result.is_traced_only)
            return true;
    return false;
}

uint64_t hunt_scans_lost_like(const struct hunt_scans *scans, uint64_t smallest, uint64_t largest)
{
    uint64_t blocks = 0;
    for (size_t i = 0; i < scans->first_count; i++)
        ARRAY_FOR_EACH(group, &scans->list.items[i].result.groups)
            if (group->size >= smallest && group->size <= largest_usable_size(largest))
                blocks += group->lost.blocks;
    return blocks;
}
