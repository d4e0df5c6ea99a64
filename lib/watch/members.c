#include "watch/members.h"

static bool is_member(const struct members *members, int32_t pid)
{
    ARRAY_FOR_EACH(member, &members->list)
        if (member->process.pid == pid && !member->has_ended)
            return true;
    return false;
}

static void add_new_ones(struct members *members)
{
    if (members->seen > 0 && !service_may_grow(members->service))
        return;
    AUTO_FREE pid_array pids = service_list(members->service);
    ARRAY_FOR_EACH(pid, &pids) {
        if (is_member(members, *pid) || (members->seen > 0 && !proc_has_memory(*pid)))
            continue;
        struct member member = {.first_private = UINT64_MAX};
        watched_process_open(&member.process, *pid);
        ARRAY_PUSH(&members->list, member);
        members->seen++;
    }
}

static void add_reading(struct gauge_reading *sum, const struct gauge_reading *reading)
{
    sum->sources = sum->sources ? sum->sources & reading->sources : reading->sources;
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        sum->values[gauge] += reading->values[gauge];
    census_add_all(&sum->open, &reading->open);
}

static struct error *read_member(struct member *member, unsigned sources, struct gauge_reading *sum)
{
    CLEANUP(gauge_reading_deinit) struct gauge_reading reading = {0};
    TRY(watched_process_read(&member->process, sources, &reading));
    member->has_ended = reading.sources == 0;
    if (member->has_ended) {
        watched_process_close(&member->process);
        return NULL;
    }
    member->last_private = private_bytes(&reading);
    if (member->first_private == UINT64_MAX)
        member->first_private = member->last_private;
    add_reading(sum, &reading);
    return NULL;
}

struct error *members_read(struct members *members, unsigned sources, struct gauge_reading *sum)
{
    add_new_ones(members);
    ARRAY_FOR_EACH(member, &members->list)
        if (!member->has_ended)
            TRY(read_member(member, sources, sum));
    ARRAY_KEEP_IF(member, &members->list, !member->has_ended || member == members->list.items);
    return NULL;
}

void members_deinit(struct members *members)
{
    ARRAY_FREE_EACH(member, &members->list, watched_process_close(&member->process));
}
