#include "watch/gauges.h"

#include "base/span.h"

const struct gauge_facts gauge_facts[GAUGE_COUNT] = {
    [GAUGE_TIME] = {"time", NULL, SOURCE_STATUS, false},
    [GAUGE_RSS] = {"rss", NULL, SOURCE_STATUS, true},
    [GAUGE_HEAP] = {"heap", NULL, SOURCE_MAPPINGS, true},
    [GAUGE_ANONYMOUS] = {"anonymous", "anon", SOURCE_MAPPINGS, true},
    [GAUGE_FILE] = {"file", NULL, SOURCE_STATUS, true},
    [GAUGE_STACK] = {"stack", NULL, SOURCE_MAPPINGS, true},
    [GAUGE_SWAP] = {"swap", NULL, SOURCE_STATUS, true},
    [GAUGE_VIRTUAL] = {"virtual", NULL, SOURCE_STATUS, true},
    [GAUGE_MAPPINGS] = {"mappings", "maps", SOURCE_MAPPINGS, false},
    [GAUGE_DESCRIPTORS] = {"descriptors", "fds", SOURCE_DESCRIPTORS, false},
    [GAUGE_SOCKETS] = {"sockets", NULL, SOURCE_DESCRIPTORS, false},
    [GAUGE_THREADS] = {"threads", NULL, SOURCE_STATUS, false},
    [GAUGE_SHARED] = {"shared", NULL, SOURCE_STATUS, true},
};

static void add_gauge(struct gauge_list *list, enum gauge gauge)
{
    list->items[list->count++] = gauge;
    list->has[gauge] = true;
    list->sources |= gauge_facts[gauge].source;
}

static struct error *add_named(struct gauge_list *list, struct span name)
{
    AUTO_FREE char *choices = NULL;
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        const struct gauge_facts *facts = &gauge_facts[gauge];
        if (span_equals(name, facts->name) ||
            (facts->short_name && span_equals(name, facts->short_name))) {
            if (list->has[gauge])
                return error_new("the field `%s` is given twice", facts->name);
            add_gauge(list, gauge);
            return NULL;
        }
        must_append(&choices, ",", "%s", facts->name);
    }
    return error_new("there is no field `%.*s`; choose from %s, or just `all`",
                     SPAN_ARGUMENTS(name), choices);
}

struct error *gauge_list_parse(const char *names, struct gauge_list *list)
{
    *list = (struct gauge_list){0};
    if (strcmp(names, "all") == 0) {
        for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
            add_gauge(list, gauge);
        return NULL;
    }
    struct span rest = span_of(names);
    do
        TRY(add_named(list, span_trim(span_take_until(&rest, ','))));
    while (!span_is_empty(rest));
    return NULL;
}
