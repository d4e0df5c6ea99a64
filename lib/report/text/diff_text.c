#include "report/diff_report.h"
#include "report/stack_text.h"
#include "report/text/style.h"
#include "report/words/amounts.h"

enum {
    DIFF_FRAMES = 8,
    OTHER_ROWS = 5
};

struct printer {
    FILE *out;
    struct style style;
    const struct comparison *comparison;
};

static struct short_text amount_of(const struct printer *printer, double amount)
{
    return format_amount(&printer->comparison->before->resource, amount);
}

static void write_pace(const struct printer *printer, double per_second, double per_cycle)
{
    if (printer->comparison->is_by_cycle)
        fprintf(printer->out, "%s a cycle", amount_of(printer, per_cycle).text);
    else
        fputs(format_rate(&printer->comparison->before->resource, per_second).text, printer->out);
}

static void write_total(const struct printer *printer, const char *label,
                        const struct run_total *total)
{
    FILE *out = printer->out;
    fprintf(out, "%-7s %s", label, total->leaks > 0 ? "leaking " : "no leak");
    if (total->leaks > 0) {
        write_pace(printer, total->bytes_per_second, total->bytes_per_cycle);
        AUTO_FREE char *causes = count_findings("from", total->findings, total->leaks);
        fprintf(out, " %s", causes);
    }
    fprintf(out, "; %s held\n", amount_of(printer, (double)total->bytes).text);
}

static void write_counts(const struct printer *printer)
{
    AUTO_FREE char *counts = NULL;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (printer->comparison->counts[outcome] > 0)
            must_append(&counts, ", ", "%s %s",
                        format_count(printer->comparison->counts[outcome]).text,
                        outcome_name(outcome));
    fprintf(printer->out, "%sLeaks: %s.%s\n", printer->style.strong, counts ?: "none in either run",
            printer->style.plain);
}

static void write_state(const struct printer *printer, const struct digest_site *site)
{
    if (!site)
        fputs("nothing", printer->out);
    else if (site->verdict == VERDICT_LEAK)
        write_pace(printer, site->bytes_per_second, site->bytes_per_cycle);
    else
        fprintf(printer->out, "%s (%s)", amount_of(printer, (double)site->held.bytes).text,
                verdict_name(site->verdict));
}

static void write_line(const struct printer *printer, const struct difference *difference,
                       const struct digest_site *site, const char *noun, const char *colour)
{
    FILE *out = printer->out;
    fprintf(out, "%s%s%s  ", colour, outcome_name(difference->outcome), printer->style.plain);
    write_state(printer, difference->before);
    fputs(" -> ", out);
    write_state(printer, difference->after);
    fprintf(out, "  %s %s", noun, site->id);
    if (difference->before && strcmp(difference->before->id, site->id) != 0)
        fprintf(out, " (was %s)", difference->before->id);
    if (site->locations.count > 0) {
        AUTO_FREE char *owner = location_short_label(&site->locations.items[site->owner]);
        fprintf(out, "  in %s", owner);
    }
    fputc('\n', out);
}

static const char *colour_of(const struct style *style, enum outcome outcome)
{
    if (outcome == OUTCOME_NEW || outcome == OUTCOME_FASTER)
        return style->alarm;
    return outcome == OUTCOME_GONE ? style->good : style->of_verdict[VERDICT_UNDECIDED];
}

void write_diff_text(FILE *out, const struct comparison *comparison)
{
    struct printer printer = {out, style_for(out), comparison};
    write_total(&printer, "Before:", &comparison->total_before);
    write_total(&printer, "After:", &comparison->total_after);
    write_counts(&printer);
    ARRAY_FOR_EACH(difference, &comparison->findings) {
        const struct digest_site *leak = difference_leak(difference);
        fputc('\n', out);
        write_line(&printer, difference, leak, "finding",
                   colour_of(&printer.style, difference->outcome));
        write_stack(out, &leak->locations, DIFF_FRAMES);
    }

    size_t others = comparison->others.count;
    if (others > 0)
        fprintf(out, "\nHeld in one run only, and not leaking: %s site%s%s\n",
                format_count(others).text, plural(others),
                others > OTHER_ROWS ? ". The largest:" : ".");
    for (size_t i = 0; i < MIN(others, OTHER_ROWS); i++) {
        const struct difference *other = &comparison->others.items[i];
        write_line(&printer, other, difference_site(other), "site", "");
    }
}
