/* The plan's events as the file has them. The kernel knows only channels, so the formats are made
 * here, just as tracefs would give them had each event been defined on its own. */
#pragma once

#include "base/cursor.h"
#include "record/perf/channel.h"

/* How every event's format begins. */
#define COMMON_FIELDS                                                              \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"         \
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"         \
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

/* Bytes of a channel's raw data. */
struct raw_piece {
    size_t offset, size;
};

struct tracepoint {
    uint16_t id;
    char *format;
    const struct channel *channel;
    bool is_inside_function; /* a probe on a `ret`: its address is exact, not a return address */
    bool has_stack_end;      /* its last field says how the stack ended */
    ARRAY(struct raw_piece) pieces; /* those that lie between the id and that field */
};

struct tracepoints {
    struct probe_group group;
    ARRAY(struct tracepoint) list; /* in the plan's order */
};

/* They point into `channels`. */
void tracepoints_init(struct tracepoints *tracepoints, const struct plan *plan,
                      const struct probe_group *group, const channel_array *channels);
void tracepoints_deinit(struct tracepoints *tracepoints);

/* The event that a sample of the channel stands for; NULL if its raw data is cut short. */
const struct tracepoint *tracepoint_of_sample(const struct tracepoints *tracepoints,
                                              const struct channel *channel, struct cursor raw);
/* Appends the event's raw data, from the sample for which tracepoint_of_sample gave it. */
void tracepoint_put_raw(const struct tracepoint *tracepoint, struct cursor raw, uint8_t stack_end,
                        byte_array *bytes);
