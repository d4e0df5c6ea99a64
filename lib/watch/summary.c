#include "watch/summary.h"

#include "base/text.h"
#include "watch/advice.h"

#include <math.h>

enum {
    MAX_PILES = 6,
    MAX_GROWERS = 4
};

static struct short_text format_value(enum gauge gauge, uint64_t value)
{
    return gauge_facts[gauge].is_bytes ? format_bytes((double)value) : format_count(value);
}

/* Per second, or else in the first unit of time that brings it to 1. */
static char *format_rate(enum gauge gauge, double per_second)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"s", 1}, {"min", 60}, {"h", 3600}};
    size_t unit = 0;
    while (per_second != 0 && fabs(per_second) * units[unit].seconds < 1 &&
           unit + 1 < COUNT_OF(units))
        unit++;
    double rate = per_second * units[unit].seconds;
    const char *sign = rate > 0 ? "+" : "";
    if (gauge_facts[gauge].is_bytes)
        return must_format("%s%s/%s", sign, format_bytes(rate).text, units[unit].name);
    return must_format("%s%.*f/%s", sign, rate != 0, rate, units[unit].name);
}

/* For a word that the first and the last value, as they are printed, do not bear out. */
static void write_evidence(FILE *out, enum gauge gauge, const struct series *series,
                           enum course course)
{
    uint64_t change = MAX(series->first, series->last) - MIN(series->first, series->last);
    if (course == COURSE_VARIES)
        fprintf(out, " between %s and %s", format_value(gauge, series->least).text,
                format_value(gauge, series->most).text);
    else if (course == COURSE_GROWING && series->last <= series->first)
        fprintf(out, " since a low of %s", format_value(gauge, series->least).text);
    else if (change > 0 && strcmp(format_value(gauge, series->first).text,
                                  format_value(gauge, series->last).text) == 0)
        fprintf(out, " by %s", format_value(gauge, change).text);
}

static void write_row(FILE *out, const struct watch *watch, enum gauge gauge, struct trend trend)
{
    static const char *const course_names[] = {
        [COURSE_LEVEL] = "level", [COURSE_GROWING] = "GROWING", [COURSE_ROSE] = "rose",
        [COURSE_FELL] = "fell",   [COURSE_VARIES] = "varies",
    };
    const struct series *series = &watch->series[gauge];
    if (trend.course == COURSE_UNKNOWN ||
        (trend.course == COURSE_LEVEL && !watch->options.columns.has[gauge]))
        return;
    AUTO_FREE char *rate = format_rate(gauge, trend.per_second);
    fprintf(out, "  %-12s %11s %11s %15s  %s", gauge_facts[gauge].name,
            format_value(gauge, series->first).text, format_value(gauge, series->last).text,
            trend.course == COURSE_VARIES ? "-" : rate, course_names[trend.course]);
    write_evidence(out, gauge, series, trend.course);
    const struct series *shared = &watch->series[GAUGE_SHARED];
    fputs(gauge == GAUGE_FILE && shared->least < shared->most ? " (includes shared)\n" : "\n", out);
}

static void write_table(FILE *out, const struct watch *watch, const struct trend *trends)
{
    fprintf(out, "  %-12s %11s %11s %15s\n", "", "first", "last", "rate");
    for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++) {
        if (gauge != GAUGE_SHARED)
            write_row(out, watch, gauge, trends[gauge]);
        if (gauge == GAUGE_FILE)
            write_row(out, watch, GAUGE_SHARED, trends[GAUGE_SHARED]);
    }
}

static void write_pile(FILE *out, const struct pile *pile)
{
    AUTO_FREE char *gain = must_format("+%s", format_count((uint64_t)pile->gain).text);
    AUTO_FREE char *name = pile->folder_size == 0
                               ? must_strdup(pile->name)
                               : must_format("files in %.*s, such as %s", (int)pile->folder_size,
                                             pile->name, pile->name + pile->folder_size);
    AUTO_FREE char *printable = text_printable(name);
    fprintf(out, "  %8s  %s\n", gain, printable);
}

static void write_piles(FILE *out, const struct watch *watch)
{
    AUTO_FREE pile_array piles = census_compare(&watch->fewest_open, &watch->last_open);
    if (watch->last_open.total <= watch->fewest_open.total)
        return;
    fprintf(out, "What piled up, from %s descriptor%s to %s:\n",
            format_count(watch->fewest_open.total).text, plural(watch->fewest_open.total),
            format_count(watch->last_open.total).text);
    struct pile rest = {.name = "others"};
    for (size_t i = 0; i < piles.count; i++) {
        if (i < MAX_PILES)
            write_pile(out, &piles.items[i]);
        else
            rest.gain += piles.items[i].gain;
    }
    if (rest.gain > 0)
        write_pile(out, &rest);
}

static int64_t gain_of(const struct member *member)
{
    return member->has_ended ? 0 : (int64_t)(member->last_private - member->first_private);
}

static int compare_gains(const void *left, const void *right)
{
    return COMPARE(gain_of(right), gain_of(left));
}

static void write_growers(FILE *out, const struct members *members)
{
    AUTO_FREE ARRAY(struct member) growers = {0};
    ARRAY_APPEND(&growers, members->list.items, members->list.count);
    ARRAY_KEEP_IF(member, &growers, gain_of(member) > 0);
    ARRAY_SORT(&growers, compare_gains);
    AUTO_FREE char *line = NULL;
    for (size_t i = 0; i < MIN(growers.count, MAX_GROWERS); i++) {
        const struct member *member = &growers.items[i];
        AUTO_FREE char *name = text_printable(member->process.name);
        must_append(&line, ", ", "%s (%d) +%s", name, member->process.pid,
                    format_bytes((double)gain_of(member)).text);
    }
    if (growers.count > MAX_GROWERS)
        must_append(&line, " ", "and %zu more", growers.count - MAX_GROWERS);
    if (line)
        fprintf(out, "Private memory grew in %s.\n", line);
}

static void write_title(FILE *out, const struct watch *watch)
{
    AUTO_FREE char *name = text_printable(first_watched(watch)->name);
    size_t more = watch->members.seen - 1;
    uint64_t readings = watch->series[GAUGE_RSS].count;
    fprintf(out, "%s (%d)", name, first_watched(watch)->pid);
    if (more > 0)
        fprintf(out, " and %s more process%s", format_count(more).text, more > 1 ? "es" : "");
    if (watch->has_ended)
        fputs(more > 0 ? " have ended" : " has ended", out);
    fprintf(out, ": %s reading%s in %s\n", format_count(readings).text, plural(readings),
            format_duration(watch->elapsed).text);
}

void write_watch_summary(FILE *out, const struct watch *watch)
{
    write_title(out, watch);
    if (watch->series[GAUGE_RSS].count < 2) {
        fputs("A rate needs two. Watch for longer, or with a shorter --interval.\n", out);
        return;
    }
    /* Each gauge is judged once, so that the table and the advice cannot disagree. */
    struct trend trends[GAUGE_COUNT];
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        trends[gauge] = series_trend(&watch->series[gauge]);
    write_table(out, watch, trends);
    if (watch->members.seen > 1)
        write_growers(out, &watch->members);
    if (trends[GAUGE_DESCRIPTORS].per_second > 0 || trends[GAUGE_SOCKETS].per_second > 0)
        write_piles(out, watch);
    if (watch->series[GAUGE_HEAP].count == 0)
        fputs("Only its owner or root can see its heap, mappings and descriptors.\n", out);
    write_watch_advice(out, watch, trends);
}
