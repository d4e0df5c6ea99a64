/* One thing that happened, in the form that every kind of trace is decoded to. A record is a
 * header and then 64-bit words, whose meaning depends on its kind. */
#pragma once

#include "base/build_id.h"
#include "base/units.h"

enum record_kind {
    RECORD_SAMPLE, /* words: the selected fields, then the stack */
    RECORD_MAP,    /* words: struct map_record; executable mappings only */
    RECORD_FORK,   /* words: the parent's pid, which is `pid` itself for a new thread */
    RECORD_EXIT,
    RECORD_COMM, /* words: a NUL-terminated name */
    RECORD_EXEC, /* likewise */
    RECORD_LOST, /* events are missing before this point */
};

enum stack_form {
    STACK_NONE,
    STACK_ADDRESS,  /* the sample's own address: no stack was recorded */
    STACK_CHAIN,    /* that address, then return addresses */
    STACK_SNAPSHOT, /* struct snapshot_header, the registers, then memory from the stack pointer up
                     */
    STACK_TEXT,     /* frame lines for script_next_frame */
    /* A snapshot with a struct file_range in place of the memory. No consumer is given one. */
    STACK_SNAPSHOT_IN_FILE,
};

enum {
    RECORD_MAX_VALUES = 6,
    UNKNOWN_PID = 0, /* text without a pid column */
};

struct record {
    nanoseconds time;
    int32_t pid, tid;
    uint32_t size; /* of the words, in bytes */
    uint16_t event;
    uint8_t kind;
    uint8_t stack_form : 4, value_count : 4;
    uint64_t words[];
};

struct snapshot_header {
    uint64_t register_mask; /* perf's */
    uint64_t is_full;       /* the kernel copied all that was asked for */
};

struct file_range {
    uint64_t offset, size;
};

struct map_record {
    uint64_t start, length, file_offset;
    uint64_t inode; /* 0 if unknown */
    struct build_id build_id;
    char path[];
};

/* The room that a record takes in a buffer, where the next one must be aligned. */
static inline size_t record_stored_size(size_t words_size)
{
    return sizeof(struct record) + ((words_size + 7) & ~(size_t)7);
}

/* Records that lie end to end. */
struct records {
    const unsigned char *at, *end;
};

/* The first of them, which it drops; NULL if there is none. */
static inline const struct record *records_take(struct records *records)
{
    if (records->at == records->end)
        return NULL;
    const struct record *record = (const struct record *)records->at;
    records->at += record_stored_size(record->size);
    return record;
}

static inline const void *record_stack(const struct record *record)
{
    return record->words + record->value_count;
}

static inline size_t record_stack_size(const struct record *record)
{
    return record->size - record->value_count * sizeof(uint64_t);
}

static inline struct file_range snapshot_in_file(const struct record *record)
{
    const uint64_t *end = record->words + record->size / sizeof *end;
    return (struct file_range){end[-2], end[-1]};
}
