#include "report/scan/scan_columns.h"

#include "report/scan/ranking.h"

#include <inttypes.h>

void write_scan_columns(FILE *out, const struct scan_report *report, size_t top)
{
    const struct scan_result *result = &report->change.latest.result;
    fprintf(out, "# size bytes blocks unreachable_bytes unreachable_blocks rate\n%s",
            result->is_partial ? "## the scan is partial\n" : "");
    AUTO_FREE ranking rows = rank_rows(result, &report->change.gains, SCAN_GROUPS, SCAN_GROUPS);
    for (size_t i = 0; i < MIN(rows.count, top ?: SIZE_MAX); i++) {
        const struct scan_group *group = &result->groups.items[rows.items[i].index];
        fprintf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %.9g\n",
                group->size, group->all.bytes, group->all.blocks, group->lost.bytes,
                group->lost.blocks, rows.items[i].bytes_per_second);
    }
}
