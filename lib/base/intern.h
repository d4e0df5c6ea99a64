/* Dense ids, counted from 0 in order of arrival, for numbers and for byte strings. An id indexes
 * whatever array the caller keeps beside the set. All zeros is an empty set. */
#pragma once

#include "base/array.h"
#include "base/table.h"

struct number_set {
    ARRAY(uint64_t) numbers;
    struct table table;
};

static inline uint32_t number_set_find(const struct number_set *set, uint64_t number)
{
    uint32_t hash = hash_number(number);
    TABLE_FOR_EACH_MATCH(id, &set->table, hash)
        if (set->numbers.items[id] == number) /* NOLINT(*NullDereference): `id` is one of them */
            return id;
    return NO_ID;
}

uint32_t number_set_add(struct number_set *set, uint64_t number);

static inline uint32_t number_set_intern(struct number_set *set, uint64_t number)
{
    uint32_t id = number_set_find(set, number);
    return id != NO_ID ? id : number_set_add(set, number);
}

/* The number with the highest id takes over this one: move the caller's own entry likewise. */
void number_set_remove(struct number_set *set, uint32_t id);

void number_set_deinit(struct number_set *set);

struct interned_string {
    char *bytes; /* NUL-terminated, aligned for any type, and never moved */
    size_t size;
};

struct string_set {
    ARRAY(struct interned_string) strings;
    struct table table;
    size_t total_size;
};

uint32_t string_set_find(const struct string_set *set, const void *bytes, size_t size);
uint32_t string_set_intern(struct string_set *set, const void *bytes, size_t size);
/* The set's own copy of the text: equal texts give equal pointers. */
const char *string_set_keep(struct string_set *set, const char *text, size_t length);
void string_set_deinit(struct string_set *set);
