/* The open perf events of a recording: one for each thread, CPU and channel, and for each thread
 * and CPU a sideband event, which reports mappings, names, forks and exits. Threads and children
 * born later inherit them. None is ever system-wide. */
#pragma once

#include "base/intern.h"
#include "record/perf/channel.h"

struct open_event {
    int descriptor;
    const struct channel *channel; /* NULL for a sideband event */
    const struct ring *ring;
    bool is_connected;
    bool is_withdrawn; /* it is closed, and what it has reported is void */
};

/* Set the first two members and leave the rest zero. */
struct event_set {
    const channel_array *channels;
    const struct rings *rings;

    ARRAY(struct open_event) list;
    struct number_set ids; /* what the kernel calls each of `list` */
    size_t ended;          /* so many of `list` are known to have no task left */
    bool lacks_loss_counts, lacks_inherited_reads; /* the kernel is too old */
    uint64_t losses[LANE_COUNT]; /* the records that it dropped, unless it lacks the counts */
};

/* Adds all of a thread's events. Only the sideband reaches its ring before event_set_connect. */
struct error *event_set_add_thread(struct event_set *set, int32_t tid) MUST_CHECK;
/* The two steps of adding one. The first returns a descriptor or -1, and the second takes it. */
int event_set_open(struct event_set *set, struct perf_event_attr wanted, int32_t tid, uint32_t cpu);
struct error *event_set_add(struct event_set *set, struct open_event event) MUST_CHECK;

/* Takes back those from `first` up to `end`, also from whoever has inherited them. */
void event_set_withdraw(struct event_set *set, size_t first, size_t end);
/* By the kernel's id. NULL if it is none of these, or was withdrawn. */
static inline const struct open_event *event_set_find(const struct event_set *set, uint64_t id)
{
    uint32_t index = number_set_find(&set->ids, id);
    return index == NO_ID || set->list.items[index].is_withdrawn ? NULL : &set->list.items[index];
}

struct error *event_set_connect(struct event_set *set, enum lane lane) MUST_CHECK;
/* Also collects `losses`. */
void event_set_disable(struct event_set *set);
/* What the rings still hold can be told apart by `ids` until event_set_deinit. */
void event_set_close(struct event_set *set);
void event_set_deinit(struct event_set *set);

/* Whether any traced task, or any descendant of one, is still running. */
bool event_set_is_alive(struct event_set *set);
