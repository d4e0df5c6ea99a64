/* The parts of perf.data that are perf's own rather than the kernel's, and the kernel constants
 * that older headers lack. */
#pragma once

#include <linux/perf_event.h>

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PERF_MAGIC_VERSION_1 "PERFFILE"
#define TRACING_DATA_MAGIC "\027\010\104tracing"

enum {
    PERF_MAGIC_SIZE = 8,
    PERF_PIPE_HEADER_SIZE = 16,
    PERF_FILE_HEADER_SIZE = 104,
    PERF_MAX_RECORD_SIZE = 65535,
    PERF_MAX_SECTION_SIZE = 64 << 20, /* our limit; real ones reach a few megabytes */
};

enum perf_extra_record_type {
    PERF_TYPE_CALLCHAIN_DEFERRED = 22,
    PERF_TYPE_HEADER_ATTR = 64,
    PERF_TYPE_TRACING_DATA = 66,
    PERF_TYPE_BUILD_ID = 67,
    PERF_TYPE_FINISHED_ROUND = 68,
    PERF_TYPE_AUXTRACE = 71,
    PERF_TYPE_EVENT_UPDATE = 78,
    PERF_TYPE_FEATURE = 80,
    PERF_TYPE_COMPRESSED = 81,
    PERF_TYPE_COMPRESSED2 = 83,
    PERF_TYPE_LIMIT = 256, /* far beyond any type defined: the bytes are not a record */
};

enum perf_feature {
    PERF_FEATURE_TRACING_DATA = 1,
    PERF_FEATURE_BUILD_ID = 2,
    PERF_FEATURE_ARCH = 6,
    PERF_FEATURE_EVENT_DESC = 12,
    PERF_FEATURE_DIR_FORMAT = 24,
    PERF_FEATURE_LIMIT = 256,
};

enum {
    PERF_UPDATE_NAME = 2,
    PERF_READ_LOST = 1 << 4,        /* read_format, since Linux 6.0 */
    PERF_BRANCH_HW_INDEX = 1 << 17, /* branch_sample_type */
    PERF_BRANCH_COUNTERS = 1 << 19,
    PERF_MISC_MMAP_BUILD_ID = 1 << 14,
    PERF_MISC_BUILD_ID_SIZE = 1 << 15,
    PERF_MISC_LOST_TO_FILTER = 1 << 15, /* dropped on purpose by a BPF filter */
};

/* A kind of PERF_TYPE_EVENT_UPDATE of our own, which perf and our earlier releases pass over. After
 * the kind and an event's id come a size and so many more bytes of the recording's scans. */
#define PERF_UPDATE_SCAN UINT64_C(0x4e4143534b41454c) /* "LEAKSCAN" */
