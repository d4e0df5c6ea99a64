#include "base/intern.h"

uint32_t number_set_add(struct number_set *set, uint64_t number)
{
    uint32_t id = (uint32_t)set->numbers.count;
    ARRAY_PUSH(&set->numbers, number);
    table_insert(&set->table, hash_number(number), id);
    return id;
}

void number_set_remove(struct number_set *set, uint32_t id)
{
    uint64_t *numbers = set->numbers.items;
    uint32_t last = (uint32_t)--set->numbers.count;
    table_remove(&set->table, hash_number(numbers[id]), id);
    if (id == last)
        return;
    table_remove(&set->table, hash_number(numbers[last]), last);
    table_insert(&set->table, hash_number(numbers[last]), id);
    numbers[id] = numbers[last];
}

void number_set_deinit(struct number_set *set)
{
    ARRAY_FREE(&set->numbers);
    table_deinit(&set->table);
}

static uint32_t find_hashed(const struct string_set *set, const void *bytes, size_t size,
                            uint32_t hash)
{
    TABLE_FOR_EACH_MATCH(id, &set->table, hash) {
        const struct interned_string *known = &set->strings.items[id];
        if (known->size == size && (size == 0 || memcmp(known->bytes, bytes, size) == 0))
            return id;
    }
    return NO_ID;
}

uint32_t string_set_find(const struct string_set *set, const void *bytes, size_t size)
{
    return find_hashed(set, bytes, size, (uint32_t)hash_bytes(bytes, size));
}

uint32_t string_set_intern(struct string_set *set, const void *bytes, size_t size)
{
    uint32_t hash = (uint32_t)hash_bytes(bytes, size);
    uint32_t id = find_hashed(set, bytes, size, hash);
    if (id != NO_ID)
        return id;

    id = (uint32_t)set->strings.count;
    ARRAY_PUSH(&set->strings, (struct interned_string){must_copy_text(bytes, size), size});
    table_insert(&set->table, hash, id);
    set->total_size += size;
    return id;
}

const char *string_set_keep(struct string_set *set, const char *text, size_t length)
{
    uint32_t id = string_set_intern(set, text, length);
    return set->strings.items[id].bytes;
}

void string_set_deinit(struct string_set *set)
{
    ARRAY_FREE_EACH(string, &set->strings, free(string->bytes));
    table_deinit(&set->table);
    set->total_size = 0;
}
