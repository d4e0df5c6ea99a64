#include "scan/heap/layout.h"

void heap_layout_deinit(struct heap_layout *layout)
{
    blocks_deinit(&layout->blocks);
    ARRAY_FREE(&layout->claimed);
    ARRAY_FREE(&layout->in_transit);
    warnings_deinit(&layout->warnings);
    *layout = (struct heap_layout){0};
}
