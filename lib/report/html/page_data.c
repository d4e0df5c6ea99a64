#include "report/html/page_data.h"

#include "report/html/page_json.h"
#include "report/html/thinning.h"

enum {
    MAX_POINTS = 36000,
    MAX_MESSAGES = 20,
    MESSAGE_LIMIT = 1000,
};

static json_t *list_messages(char *const *messages, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(count, MAX_MESSAGES); i++)
        json_array_append_new(list, page_text(messages[i], MESSAGE_LIMIT));
    if (count > MAX_MESSAGES)
        json_array_append_new(
            list, json_sprintf("%zu more are in the JSON report", count - MAX_MESSAGES));
    return list;
}

static void add_words(json_t *data, const struct findings *findings)
{
    const struct warnings *warnings = &findings->replay->warnings;
    CLEANUP(headline_deinit) struct headline headline;
    findings_headline(findings, &headline);
    json_object_set_new(data, "trust", page_text(headline.trust, MESSAGE_LIMIT));
    json_object_set_new(data, "answer", page_text(headline.answer, MESSAGE_LIMIT));
    json_object_set_new(data, "notes", list_messages(headline.notes.items, headline.notes.count));
    json_object_set_new(data, "warnings",
                        list_messages(warnings->messages.items, warnings->messages.count));
}

static json_t *describe_verdicts(const struct growth *growth)
{
    static const enum verdict order[] = {VERDICT_LEAK, VERDICT_UNDECIDED, VERDICT_BOUNDED,
                                         VERDICT_ONE_OFF};
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(order); i++)
        json_array_append_new(list, json_pack("{ss so so}", "name", verdict_name(order[i]), "sites",
                                              page_count(growth->sites[order[i]]), "bytes",
                                              page_count(growth->held[order[i]].bytes)));
    return list;
}

/* A point's series is its site's row, or `site_count` for every site that the page leaves out. */
static scatter_point_array list_points(const struct findings *findings, size_t site_count)
{
    block_row_array rows = findings_list_blocks(findings);
    scatter_point_array points = {0};
    ARRAY_FOR_EACH(row, &rows) {
        const struct block *block = row->block;
        size_t site = (size_t)(findings_site_of(findings, block) - findings->sites.items);
        ARRAY_PUSH(&points,
                   (struct scatter_point){
                       .x = findings->replay->trace.has_times ? to_microseconds(block->time)
                                                              : block->position,
                       .size = block->size,
                       .series = (uint32_t)MIN(site, site_count),
                   });
    }
    ARRAY_FREE(&rows);
    return points;
}

static json_t *describe_points(const struct findings *findings, size_t site_count)
{
    scatter_point_array points = list_points(findings, site_count);
    size_t total = points.count;
    thin_points(&points, MAX_POINTS);

    json_t *xs = json_array();
    json_t *sizes = json_array();
    json_t *sites = json_array();
    ARRAY_FOR_EACH(point, &points) {
        json_array_append_new(xs, page_count(point->x));
        json_array_append_new(sizes, page_count(point->size));
        json_array_append_new(sites, page_count(point->series));
    }
    ARRAY_FREE(&points);
    return json_pack("{so so so so}", "total", page_count(total), "x", xs, "size", sizes, "site",
                     sites);
}

json_t *page_data(const struct findings *findings, size_t max_sites)
{
    const struct replay *replay = findings->replay;
    /* clang-format off */
    json_t *data = must_exist(json_pack(
        "{sb sb so so so so so so}",
        "hasSizes", findings->resource->has_sizes,
        "hasTimes", replay->trace.has_times,
        "start", page_count(to_microseconds(MIN(replay->options.filter.from, replay->now))),
        "end", page_count(to_microseconds(replay->now)),
        "verdicts", describe_verdicts(&findings->growth),
        "held", page_history(&findings->ledger->timeline, false),
        "rss", page_history(&replay->rss, false),
        "marks", page_history(&replay->marks.history, true)));
    /* clang-format on */
    add_words(data, findings);
    size_t site_count = page_add_sites(data, findings, max_sites);
    json_object_set_new(data, "points", describe_points(findings, site_count));
    return data;
}
