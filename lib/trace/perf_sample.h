/* The layout of the kernel's records, as perf_event_open(2) describes it. The same code reads
 * them from a file and from a live ring. Each function takes the record after its header. */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/units.h"
#include "trace/perf_format.h"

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
struct cursor perf_user_chain(struct cursor chain);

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
