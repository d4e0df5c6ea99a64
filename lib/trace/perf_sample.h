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

static inline uint64_t perf_optional_word(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static inline struct cursor perf_slice_words(struct cursor *body, uint64_t count)
{
    return cursor_slice(body, count > PERF_MAX_RECORD_SIZE ? UINT64_MAX : count * sizeof(uint64_t));
}

static inline void perf_split_task(uint64_t word, struct perf_sample *sample)
{
    sample->pid = (int32_t)word;
    sample->tid = (int32_t)(word >> 32);
}

/* The rarer parts of perf_parse_sample. */
struct cursor perf_skip_read_values(const struct perf_event_attr *attr, struct cursor rest);
bool perf_parse_sample_tail(const struct perf_event_attr *attr, struct cursor body,
                            struct perf_sample *sample);

/* This and the next return false if the record is too short for its layout. It is inline so that
 * the cursor stays in registers, which halves the time per sample. */
static inline bool perf_parse_sample(const struct perf_event_attr *attr, struct cursor body,
                                     struct perf_sample *sample)
{
    uint64_t type = attr->sample_type;
    sample->id = perf_optional_word(&body, type & PERF_SAMPLE_IDENTIFIER);
    sample->address = perf_optional_word(&body, type & PERF_SAMPLE_IP);
    perf_split_task(perf_optional_word(&body, type & PERF_SAMPLE_TID), sample);
    sample->time = perf_optional_word(&body, type & PERF_SAMPLE_TIME);
    perf_optional_word(&body, type & PERF_SAMPLE_ADDR);
    sample->id |= perf_optional_word(&body, type & PERF_SAMPLE_ID);
    perf_optional_word(&body, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)perf_optional_word(&body, type & PERF_SAMPLE_CPU);
    perf_optional_word(&body, type & PERF_SAMPLE_PERIOD);
    if (UNLIKELY(type & PERF_SAMPLE_READ))
        body = perf_skip_read_values(attr, body);
    sample->chain =
        perf_slice_words(&body, perf_optional_word(&body, type & PERF_SAMPLE_CALLCHAIN));
    sample->raw = cursor_slice(&body, type & PERF_SAMPLE_RAW ? cursor_u32(&body) : 0);

    sample->registers = sample->stack = cursor_over(NULL, 0);
    sample->stack_is_full = false;
    if (type & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        return perf_parse_sample_tail(attr, body, sample);
    return !body.overrun;
}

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
