/* The header of perf.data, and the sections that file form keeps around its records. */
#pragma once

#include "trace/io/input.h"
#include "trace/perf/metadata.h"

bool looks_like_perf_data(const void *start, size_t size);

struct perf_layout {
    uint64_t data_end; /* UINT64_MAX in pipe form */
    bool is_cut;       /* the file ends within the sections that follow the records */
};

/* Reads the header, and in file form all the sections. Leaves the input at the first record. */
struct error *perf_read_header(struct byte_input *input, struct perf_metadata *metadata,
                               struct perf_layout *layout) MUST_CHECK;
