#include "trace/delivery.h"

#include "trace/io/input.h"

const struct record *append_with_snapshot(byte_array *records, const struct record *record,
                                          const struct byte_input *file)
{
    const struct file_range stack = snapshot_in_file(record);
    const size_t kept = record->size - sizeof stack;
    ARRAY_RESERVE(records, records->count + record_stored_size(kept + stack.size));
    struct record *whole = memcpy(records->items + records->count, record, sizeof *record + kept);
    whole->size = (uint32_t)(kept + input_copy_at(file, stack.offset, (char *)whole->words + kept,
                                                  stack.size));
    whole->stack_form = STACK_SNAPSHOT;
    records->count += record_stored_size(whole->size);
    return whole;
}
