#include "scan/snapshots/stored.h"

void stored_scan_deinit(struct stored_scan *scan)
{
    scan_result_deinit(&scan->result);
    ARRAY_FREE(&scan->fates);
}

void observation_deinit(struct observation *observation)
{
    ARRAY_FREE_EACH(scan, &observation->scans, stored_scan_deinit(scan));
    ARRAY_FREE(&observation->readings.list);
}
