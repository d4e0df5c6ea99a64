#include "gate/remote/resuming.h"

#include <unistd.h>

#define DEEPEST_HANDLER MIB /* of stack that a signal's handler may have used */

enum {
    MOST_STACKS = 8, /* of one thread: its own, and the alternate ones of nested handlers */
    USER_CODE_SEGMENT = 0x33,
    /* In a signal's frame, these lie so many words before the one with the segments. */
    WORDS_BACK_TO_IP = 2,
    WORDS_BACK_TO_SP = 3,
};

static bool is_code(const struct held *held, uint64_t address)
{
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, address);
    return mapping && mapping->is_executable;
}

/* A frame that is left over in an unused buffer counts too, which errs towards refusing. Adds the
 * stacks that were interrupted, if they are others. */
static void search_stack(const struct held *held, uint64_t top, address_array *places,
                         address_array *stacks)
{
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, top);
    if (!mapping)
        return;
    top &= ~UINT64_C(7);
    size_t size = MIN(mapping->end - top, DEEPEST_HANDLER);
    AUTO_FREE uint64_t *words = must_resize(NULL, size, 1);
    ssize_t got = pread(held->memory, words, size, (off_t)top);
    for (ssize_t i = WORDS_BACK_TO_SP; i < got / (ssize_t)sizeof *words; i++) {
        if ((uint16_t)words[i] != USER_CODE_SEGMENT || !is_code(held, words[i - WORDS_BACK_TO_IP]))
            continue;
        ARRAY_PUSH(places, words[i - WORDS_BACK_TO_IP]);
        if (words[i - WORDS_BACK_TO_SP] - top >= size)
            ARRAY_PUSH(stacks, words[i - WORDS_BACK_TO_SP]);
    }
}

address_array list_resuming_places(const struct held *held)
{
    address_array places = {0};
    ARRAY_FOR_EACH(thread, &held->threads) {
        ARRAY_PUSH(&places, thread->registers.ip);
        AUTO_FREE address_array stacks = {0};
        ARRAY_PUSH(&stacks, thread->registers.sp);
        for (size_t i = 0; i < MIN(stacks.count, MOST_STACKS); i++)
            search_stack(held, stacks.items[i], &places, &stacks);
    }
    return places;
}

bool resumes_within(const address_array *places, uint64_t start, uint64_t end)
{
    ARRAY_FOR_EACH(place, places)
        if (*place >= start && *place < end)
            return true;
    return false;
}
