/* The findings and their sites in the HTML report's data, as many as fit.
 *
 * What does not fit is summed, so each unfreed block is in exactly one numbered *part*: a listed
 * site, the other sites of a listed finding, or the other findings of a kind. Whatever the page
 * filters, it gets its totals by adding up parts. */
#pragma once

#include "base/intern.h"
#include "findings/findings.h"

#include <jansson.h>

struct page_parts {
    size_t listed_findings;
    struct number_set listed_sites;
};

/* Sets "findings", "leftOut" and "frames". */
struct page_parts page_add_findings(json_t *data, const struct findings *findings,
                                    size_t max_findings);
uint32_t page_part_of(const struct page_parts *parts, const struct findings *findings,
                      const struct block *block);
void page_parts_deinit(struct page_parts *parts);
