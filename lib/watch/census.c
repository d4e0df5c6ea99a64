#include "watch/census.h"

#include "base/span.h"
#include "base/text.h"

/* Without the number of the inode, as in "pipe:[7]", or the wrapping of "anon_inode:[eventfd]". */
static char *name_of(const char *link, const char *protocol)
{
    struct span name = span_of(link);
    if (span_drop_prefix(&name, "anon_inode:")) {
        span_drop_prefix(&name, "[");
        span_drop_suffix(&name, "]");
    } else if (starts_with(link, "/memfd:")) {
        span_drop_prefix(&name, "/");
        span_drop_suffix(&name, " (deleted)");
    } else if (link[0] != '/') {
        name = span_take_until(&name, ':');
    }
    return must_format("%s%s%.*s", protocol, *protocol ? " " : "", SPAN_ARGUMENTS(name));
}

static void add_name(struct census *census, const char *name, uint64_t count)
{
    *ARRAY_AT_GROWING(&census->counts, string_set_intern(&census->names, name, strlen(name))) +=
        count;
    census->total += count;
}

void census_add(struct census *census, const char *link, const char *protocol)
{
    AUTO_FREE char *name = name_of(link, protocol);
    add_name(census, name, 1);
}

void census_add_all(struct census *census, const struct census *more)
{
    for (size_t id = 0; id < more->counts.count; id++)
        add_name(census, more->names.strings.items[id].bytes, more->counts.items[id]);
}

void census_deinit(struct census *census)
{
    string_set_deinit(&census->names);
    ARRAY_FREE(&census->counts);
    *census = (struct census){0};
}

static int64_t count_of(const struct census *census, const char *name)
{
    uint32_t id = string_set_find(&census->names, name, strlen(name));
    return id == NO_ID ? 0 : (int64_t)census->counts.items[id];
}

/* How much of the name tells its pile. */
static size_t key_size(const struct census *after, const char *name)
{
    bool is_by_folder = name[0] == '/' && count_of(after, name) < 2;
    return is_by_folder ? (size_t)(path_basename(name) - name) : strlen(name);
}

static int compare_piles(const void *left, const void *right)
{
    const struct pile *a = left;
    const struct pile *b = right;
    return COMPARE(b->gain, a->gain) ?: strcmp(a->name, b->name);
}

pile_array census_compare(const struct census *before, const struct census *after)
{
    CLEANUP(string_set_deinit) struct string_set keys = {0};
    pile_array piles = {0};
    ARRAY_FOR_EACH(name, &after->names.strings) {
        size_t size = key_size(after, name->bytes);
        struct pile *pile = ARRAY_AT_GROWING(&piles, string_set_intern(&keys, name->bytes, size));
        int64_t count = count_of(after, name->bytes);
        pile->gain += count;
        if (count > count_of(before, name->bytes)) {
            pile->folder_size = pile->name ? size : 0;
            pile->name = name->bytes;
        }
    }
    ARRAY_FOR_EACH(name, &before->names.strings) {
        uint32_t id = string_set_find(&keys, name->bytes, key_size(after, name->bytes));
        if (id < piles.count)
            piles.items[id].gain -= count_of(before, name->bytes);
    }
    ARRAY_KEEP_IF(pile, &piles, pile->gain > 0);
    ARRAY_SORT(&piles, compare_piles);
    return piles;
}
