/* The layout of the kernel's records, as perf_event_open(2) describes it. The same code reads
 * them from a file and from a live ring. Each function takes the record after its header. */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/units.h"
#include "trace/perf/format.h"

/* Pointers lead into the record and may be unaligned. What the sample lacks is zero. */
struct perf_sample {
    uint64_t id, address;
    nanoseconds time;
    int32_t pid, tid;
    uint32_t cpu;
    struct cursor chain; /* 64-bit words, context markers among them */
    struct cursor raw;
    struct cursor registers; /* one word for each bit of sample_regs_user; 64-bit tasks only */
    struct cursor stack;     /* the valid part of the snapshot */
    bool stack_is_full;      /* the stack went on beyond the snapshot */
};

/* These return false if the record is too short for its layout. */
bool perf_parse_sample(const struct perf_event_attr *attr, struct cursor body,
                       struct perf_sample *sample);
/* Takes the sample_id_all trailer off a record that is not a sample. */
bool perf_take_trailer(const struct perf_event_attr *attr, struct cursor *body,
                       struct perf_sample *sample);

/* The index of the word that identifies the event, from the start of a sample and from the end
 * of a trailer; -1 if there is none. */
int perf_sample_id_index(const struct perf_event_attr *attr);
int perf_trailer_id_index(const struct perf_event_attr *attr);

/* Narrows a call chain to its user-space addresses. */
static inline struct cursor perf_user_chain(struct cursor chain)
{
    while (cursor_left(&chain) > 0 && cursor_u64(&chain) != PERF_CONTEXT_USER)
        continue;
    return chain;
}

/* Most samples are fixed words, a call chain and raw data. Knowing that of an event beforehand
 * makes its samples several times cheaper to parse. */
struct perf_plain_layout {
    bool applies, has_chain;
    size_t address_offset, head_size;
};

struct perf_plain_layout perf_plain_layout_of(const struct perf_event_attr *attr);

/* Like perf_parse_sample, but leaves `id` and `cpu` zero. */
static inline bool perf_parse_plain_sample(const struct perf_plain_layout *layout,
                                           struct cursor body, struct perf_sample *sample)
{
    const unsigned char *head = cursor_take(&body, layout->head_size, 1);
    if (!head)
        return false;
    head += layout->address_offset;
    struct cursor fixed = {head, head + 3 * sizeof(uint64_t), false};
    *sample = (struct perf_sample){.address = cursor_u64(&fixed)};
    sample->pid = (int32_t)cursor_u32(&fixed);
    sample->tid = (int32_t)cursor_u32(&fixed);
    sample->time = cursor_u64(&fixed);

    uint64_t depth = layout->has_chain ? cursor_u64(&body) : 0;
    const unsigned char *chain = cursor_take(&body, depth, sizeof(uint64_t));
    sample->chain = (struct cursor){chain, body.at, false};
    const unsigned char *raw = cursor_take(&body, cursor_u32(&body), 1);
    sample->raw = (struct cursor){raw, body.at, false};
    return !body.overrun;
}

struct perf_mapping {
    int32_t pid, tid;
    uint64_t start, length, file_offset, inode;
    struct build_id build_id;
    const char *path;
    bool is_user_code;
};

/* MMAP or MMAP2. */
bool perf_parse_mapping(const struct perf_event_header *header, struct cursor body,
                        struct perf_mapping *mapping);

struct perf_task {
    int32_t pid, parent_pid, tid, parent_tid;
    nanoseconds time;
};
