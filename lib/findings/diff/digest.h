/* What `diff` needs of one run, whether it comes from a trace or from a saved JSON report. */
#pragma once

#include "findings/findings.h"

struct digest_site {
    char id[SITE_ID_SIZE];
    enum verdict verdict;
    struct holding held;
    uint64_t size; /* of every block, or 0 if they differ */
    double bytes_per_second, bytes_per_cycle;
    location_array locations; /* their strings are the digest's */
    size_t owner;
};

/* All zeros is empty. */
struct digest {
    struct resource_kind resource;
    ARRAY(struct digest_site) sites; /* in the order of a report */
    struct warnings warnings;
    struct string_set strings;
};

/* Copies that last as long as the digest. */
const char *digest_keep(struct digest *digest, const char *text);
struct location digest_keep_location(struct digest *digest, struct location location);

void digest_of_findings(struct digest *digest, const struct findings *findings);
struct error *digest_read_json(struct digest *digest, int descriptor) MUST_CHECK;
void digest_deinit(struct digest *digest);

/* Whether the input begins like a JSON object. It consumes nothing, even of a pipe. */
bool digest_is_json(int descriptor);
