#include "account/objects.h"

#include "base/text.h"

#define MANY_OBJECTS 4

static bool become_more(const struct scan_change *change, const struct scan_holder *holder,
                        const char *type)
{
    const struct scan_result *result = &change->latest.result;
    double blocks = 0;
    for (size_t i = 0; i < result->kinds.count && change->gains.of_kind; i++) {
        const struct block_kind *kind = &result->kinds.items[i];
        const struct scan_group *group = &result->groups.items[kind->group];
        if (!kind->is_lost && &result->holders.items[kind->owner] == holder &&
            strcmp(group->type ?: "", type) == 0)
            blocks += change->gains.of_kind[i] / (double)MAX(group->size, 1);
    }
    return !change->gains.of_kind || blocks >= MANY_OBJECTS;
}

static const char *type_of_many(const struct scan_result *result, const struct scan_step *step)
{
    const struct scan_group *group = &result->groups.items[step->group];
    return group->type_source == TYPE_BY_RUNTIME && step->amount.blocks >= MANY_OBJECTS
               ? group->type
               : NULL;
}

const struct scan_step *leading_objects(const struct scan_change *change,
                                        const struct account_row *row)
{
    static const char *const plain[] = {
        "dict",     "list",  "tuple",  "*set",      "cell", "str",           "bytes",
        "int",      "float", "method", "builtin_*", "* *",  "collections.*", "*._lru_list_elem",
        "*.Future", NULL};
    const struct scan_result *result = &change->latest.result;
    if (row->loss)
        return type_of_many(result, row->loss->path.steps) ? row->loss->path.steps : NULL;
    const struct scan_step *first = NULL;
    for (size_t i = 0; row->holder && row_has_blocks(row) && i < row->holder->path.count; i++) {
        const struct scan_step *step = &row->holder->path.steps[i];
        const char *type = type_of_many(result, step);
        if (!type || !become_more(change, row->holder, type))
            continue;
        if (!matches_any(type, plain))
            return step;
        first = first ?: step;
    }
    return first;
}
