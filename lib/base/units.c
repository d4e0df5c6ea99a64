#include "base/units.h"

#include "base/span.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct unit {
    const char *name;
    uint64_t scale;
};

nanoseconds time_by_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (nanoseconds)now.tv_sec * SECOND + (nanoseconds)now.tv_nsec;
}

void nap_since(nanoseconds start)
{
    const nanoseconds nap = MIN(MILLISECOND / 200 + (time_now() - start) / 4, MILLISECOND);
    nanosleep(&(struct timespec){.tv_nsec = (long)nap}, NULL);
}

bool parse_number(const char *text, uint64_t *value)
{
    struct span rest = span_of(text);
    return span_take_number(&rest, value) && span_is_empty(rest);
}

static uint64_t find_scale(const struct unit *units, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(units[i].name, name) == 0)
            return units[i].scale;
    return 0;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1}, {"k", KIB}, {"K", KIB}, {"M", MIB}, {"G", KIB * MIB}};
    struct span rest = span_of(text);
    uint64_t number;
    if (!span_take_number(&rest, &number))
        return false;
    uint64_t scale = find_scale(units, COUNT_OF(units), rest.at);
    return scale != 0 && !__builtin_mul_overflow(number, scale, bytes);
}

bool parse_time(const char *text, nanoseconds *time)
{
    static const struct unit units[] = {
        {"", SECOND},  {"ns", 1},     {"us", 1000}, {"ms", MILLISECOND},
        {"s", SECOND}, {"m", MINUTE}, {"h", HOUR},  {"d", DAY},
    };
    char *unit;
    double number = strtod(text, &unit);
    if (unit == text || unit != text + strspn(text, "0123456789."))
        return false;
    uint64_t scale = find_scale(units, COUNT_OF(units), unit);
    double scaled = round(number * (double)scale);
    if (scale == 0 || scaled >= 0x1p63)
        return false;
    *time = (nanoseconds)scaled;
    return true;
}

struct short_text format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text result = {{0}};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct short_text format_bytes(double bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.95 && unit + 1 < COUNT_OF(names); unit++)
        bytes /= 1024;

    bool whole = unit == 0 && (fabs(bytes) >= 10 || fabs(bytes - round(bytes)) < 0.05);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", whole ? 0 : 1, bytes, names[unit]);
    return result;
}

struct short_text format_duration(nanoseconds time)
{
    double seconds = to_seconds(time);
    struct short_text result;
    if (time < MILLISECOND)
        snprintf(result.text, sizeof result.text, "%.0f us", seconds * 1e6);
    else if (time < SECOND)
        snprintf(result.text, sizeof result.text, "%.3g ms", MIN(seconds * 1e3, 999));
    else if (seconds < 120)
        snprintf(result.text, sizeof result.text, "%.1f s", seconds);
    else if (seconds < 7200)
        snprintf(result.text, sizeof result.text, "%.1f min", seconds / 60);
    else if (seconds < 2 * 86400)
        snprintf(result.text, sizeof result.text, "%.1f h", seconds / 3600);
    else
        snprintf(result.text, sizeof result.text, "%.1f days", seconds / 86400);
    return result;
}
