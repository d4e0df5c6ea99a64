#include "base/span.h"

bool span_take_decimal(struct span *span, uint64_t *value)
{
    const char *at = span->at;
    uint64_t number = 0;
    for (; at < span->end && is_digit(*at); at++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, (unsigned)(*at - '0'), &number))
            return false;
    if (at == span->at)
        return false;
    span->at = at;
    *value = number;
    return true;
}

/* One more than each hex digit's value, so that 0 means "not a digit". */
static const unsigned char hex_digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

bool span_take_hex(struct span *span, uint64_t *value)
{
    const char *at = span->at;
    uint64_t number = 0;
    for (; at < span->end && hex_digits[(unsigned char)*at]; at++)
        number = number << 4 | (hex_digits[(unsigned char)*at] - 1U);
    if (at == span->at || at - span->at > 16)
        return false;
    span->at = at;
    *value = number;
    return true;
}

bool span_take_number(struct span *span, uint64_t *value)
{
    return span_drop_prefix(span, "0x") ? span_take_hex(span, value)
                                        : span_take_decimal(span, value);
}
