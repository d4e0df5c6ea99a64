#include "report/html/page_data.h"

#include "report/html/page_json.h"
#include "report/html/page_sites.h"
#include "report/html/thinning.h"
#include "report/words/headline.h"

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
    const struct warnings *warnings = &findings->warnings;
    CLEANUP(headline_deinit) struct headline headline;
    headline_init(&headline, findings);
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
        json_array_append_new(list,
                              OBJECT({"name", json_string(verdict_name(order[i]))},
                                     {"sites", value_of_count(growth->sites[order[i]])},
                                     {"bytes", value_of_count(growth->held[order[i]].bytes)}));
    return list;
}

/* A point's series is its site's row, or `site_count` for every site that the page leaves out. */
static scatter_point_array list_points(const struct findings *findings, size_t site_count)
{
    AUTO_FREE block_row_array rows = findings_list_blocks(findings);
    scatter_point_array points = {0};
    ARRAY_FOR_EACH(row, &rows) {
        const struct block *block = row->block;
        size_t site = (size_t)(findings_site_of(findings, block) - findings->sites.items);
        ARRAY_PUSH(&points, (struct scatter_point){
                                .x = findings->trace.has_times ? to_microseconds(block->time)
                                                               : block->position,
                                .size = block->size,
                                .series = (uint32_t)MIN(site, site_count),
                            });
    }
    return points;
}

static json_t *describe_points(const struct findings *findings, size_t site_count)
{
    AUTO_FREE scatter_point_array points = list_points(findings, site_count);
    size_t total = points.count;
    thin_points(&points, MAX_POINTS);

    json_t *xs = json_array();
    json_t *sizes = json_array();
    json_t *sites = json_array();
    ARRAY_FOR_EACH(point, &points) {
        json_array_append_new(xs, value_of_count(point->x));
        json_array_append_new(sizes, value_of_count(point->size));
        json_array_append_new(sites, value_of_count(point->series));
    }
    return OBJECT({"total", value_of_count(total)}, {"x", xs}, {"size", sizes}, {"site", sites});
}

json_t *page_data(const struct findings *findings, size_t max_sites)
{
    const struct window *window = &findings->window;
    json_t *data = OBJECT({"hasSizes", json_boolean(findings->resource.has_sizes)},
                          {"hasTimes", json_boolean(findings->trace.has_times)},
                          {"start", value_of_count(to_microseconds(MIN(window->from, window->to)))},
                          {"end", value_of_count(to_microseconds(window->to))},
                          {"verdicts", describe_verdicts(&findings->growth)},
                          {"held", page_history(findings->timeline, false)},
                          {"rss", page_history(findings->rss, false)},
                          {"marks", page_history(findings->marks, true)});
    add_words(data, findings);
    size_t site_count = page_add_sites(data, findings, max_sites);
    json_object_set_new(data, "points", describe_points(findings, site_count));
    return data;
}
