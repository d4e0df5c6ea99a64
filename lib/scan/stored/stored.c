#include "scan/stored/stored.h"

void stored_scan_deinit(struct stored_scan *scan)
{
    scan_result_deinit(&scan->result);
    ARRAY_FREE(&scan->kinds);
    ARRAY_FREE(&scan->fates);
}

uint32_t block_kinds_intern(block_kinds *kinds, struct number_set *keys, struct block_kind kind)
{
    uint64_t key = (uint64_t)kind.group << 32 | kind.owner << 1 | kind.is_lost;
    uint32_t id = number_set_intern(keys, key);
    kind.older = 0;
    if (id == kinds->count)
        ARRAY_PUSH(kinds, kind);
    return id;
}

void stored_scan_take_fates(struct stored_scan *scan, const block_fates *fates,
                            bool (*is_traced)(const void *context, uint64_t address),
                            const void *context)
{
    CLEANUP(number_set_deinit) struct number_set keys = {0};
    ARRAY_FOR_EACH(fate, fates) {
        uint32_t kind = block_kinds_intern(
            &scan->kinds, &keys, (struct block_kind){fate->group, fate->owner, fate->is_lost, 0});
        if (is_traced(context, fate->address))
            ARRAY_PUSH(&scan->fates, (struct traced_fate){fate->address, kind});
        else
            scan->kinds.items[kind].older++;
    }
}

uint32_t stored_scan_kind_at(const struct stored_scan *scan, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(&scan->fates, address, address);
    const struct traced_fate *fate = count > 0 ? &scan->fates.items[count - 1] : NULL;
    return fate && fate->address == address ? fate->kind : NO_ID;
}
