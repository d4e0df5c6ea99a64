#include "report/scan/scan_columns.h"

#include "scan/result/growth.h"

#include <inttypes.h>

void write_scan_columns(FILE *out, const struct scan_result *result, size_t top)
{
    fprintf(out, "# size bytes blocks unreachable_bytes unreachable_blocks rate\n%s",
            result->is_partial ? "## the scan is partial\n" : "");
    AUTO_FREE ranking rows = rank_groups(result);
    for (size_t i = 0; i < MIN(rows.count, top ?: SIZE_MAX); i++) {
        const struct scan_group *group = &result->groups.items[rows.items[i].index];
        fprintf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %.9g\n",
                group->size, group->all.bytes, group->all.blocks, group->lost.bytes,
                group->lost.blocks, group->bytes_per_second);
    }
}
