/* What `diff` needs of one run, whether it comes from a trace or from a saved JSON report. */
#pragma once

#include "findings/findings.h"

struct digest_site {
    char id[SITE_ID_SIZE];
    enum verdict verdict;
    struct holding held;
    uint64_t samples; /* that `held` is estimated from, or 0 */
    uint64_t smallest, largest;
    double bytes_per_second, bytes_per_cycle;
    location_array locations; /* their strings are the digest's */
    size_t owner;
    /* The indexes of its findings, or NO_ID. It has both if only some of its sizes leak. */
    uint32_t leak, rest;
};

struct digest_finding {
    struct digest_site whole; /* its locations are those that its sites share */
    size_t sites;
    const struct digest_site *first; /* NULL if a report was cut before all of them */
    bool is_bare; /* a site that its report has in no finding; the locations are the site's own */
};

struct json_t;

/* All zeros is empty. */
struct digest {
    struct resource_kind resource;
    ARRAY(struct digest_site) sites;       /* in the order of a report */
    ARRAY(struct digest_finding) findings; /* likewise; each site is in one at least */
    struct json_t *scan; /* in place of all that: the scan of a report that has no trace */
    struct warnings warnings;
    struct string_set strings;
};

/* Copies that last as long as the digest. */
const char *digest_keep(struct digest *digest, const char *text);
struct location digest_keep_location(struct digest *digest, struct location location);

void digest_warn_of_sampling(struct digest *digest);

/* Call it only when all sites are there, since the finding will point to one. */
void digest_join(struct digest *digest, uint32_t finding, uint32_t site);

void digest_of_findings(struct digest *digest, const struct findings *findings);
struct error *digest_read_json(struct digest *digest, int descriptor) MUST_CHECK;
void digest_deinit(struct digest *digest);

/* Whether the input begins like a JSON object. It consumes nothing, even of a pipe. */
bool digest_is_json(int descriptor);
