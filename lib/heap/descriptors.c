#include "heap/descriptors.h"

enum {
    ONLY_ON_EXEC = 4 /* CLOSE_RANGE_CLOEXEC */
};

bool descriptors_close(struct ledger *ledger, struct heap *heap, uint64_t number, nanoseconds time)
{
    struct block *found = heap_find(heap, number);
    if (!found)
        return false;
    struct block block = heap_remove(heap, found);
    ledger_book_free(ledger, heap, &block, time);
    return true;
}

void descriptors_close_range(struct ledger *ledger, struct heap *heap,
                             const uint64_t operands[OPERAND_COUNT], nanoseconds time)
{
    if (operands[OPERAND_FLAGS] & ONLY_ON_EXEC)
        return;
    ARRAY_FOR_EACH(block, &heap->slots)
        if (block->site != NO_STACK && block->address >= operands[OPERAND_HANDLE] &&
            block->address <= operands[OPERAND_LAST])
            descriptors_close(ledger, heap, block->address, time);
}
