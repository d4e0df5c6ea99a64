/* The bytes of a gate's file from its runtime on, for one place in one process. */
#pragma once

#include "gate/code/blueprint.h"

#define MANIFEST_MAGIC "perf-leak gate 1"

struct patch {
    uint64_t address;
    uint32_t size;
    uint32_t has_inside; /* so no thread may be there while it is made or taken back */
    unsigned char original[DETOUR_MAX_PATCH], patched[DETOUR_MAX_PATCH];
};

/* A later release must be able to read it, in order to clean up after this one. */
struct manifest {
    uint64_t data; /* at MANIFEST_DATA */
    char magic[sizeof MANIFEST_MAGIC - 1];
    uint64_t count;
    struct patch patches[GATE_MAX_FUNCTIONS];
};

/* Addresses in the process. */
struct gate_place {
    uint64_t bias; /* of the allocator's file */
    uint64_t start, data;
};

/* Of the whole file, in whole pages. */
size_t gate_file_size(const struct blueprint *blueprint);

/* The caller frees `image`. Fails if the place is too far from the allocator. */
struct error *build_gate_image(const struct blueprint *blueprint, struct gate_place place,
                               byte_array *image, struct manifest *manifest) MUST_CHECK;
