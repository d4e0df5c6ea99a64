#include "report/words/rss_growth.h"

#include "base/memory.h"
#include "report/words/engine_advice.h"

bool rss_is_news(const struct rss_trend *rss)
{
    return rss->cause != RSS_LEVEL && (rss->cause != RSS_TRACED || rss->level_for == 0);
}

char *describe_rss_growth(const struct rss_trend *rss, bool has_leaks)
{
    static const char *const causes[] = {
        [RSS_TRACED] = "within what the traced blocks can account for",
        [RSS_FREED] = "though what the program holds did not grow to match",
        [RSS_OUTSIDE] = "outside what was traced",
        [RSS_FILES] = "as more of its mapped files and shared memory came into use",
    };
    static const char *const rests[] = {
        [RSS_TRACED] = "other traced blocks can account for it",
        [RSS_FREED] = "what the program holds did not grow to match",
        [RSS_OUTSIDE] = "most is outside what was traced",
        [RSS_FILES] = "most is in mapped files and shared memory",
    };
    char *text = must_format("RSS grew by %s in %s%s (%s/s", format_bytes(rss->grown).text,
                             rss->omits_start ? "the last " : "", format_duration(rss->span).text,
                             format_bytes(rss->grown / to_seconds(rss->span)).text);
    if (rss->level_for > 0)
        must_append(&text, ", ", "but level for the last %s", format_duration(rss->level_for).text);
    must_append(&text, "", ")%s", has_leaks ? ", and these leaks explain only part of it" : "");
    if (rss->cause != RSS_UNEXPLAINED)
        must_append(&text, has_leaks ? ": " : ", ", "%s", (has_leaks ? rests : causes)[rss->cause]);
    must_append(&text, "", ".");
    return text;
}

char *advise_on_rss(const struct rss_trend *rss, enum engine engine, bool heap_was_traced)
{
    if (rss->cause == RSS_FREED)
        return must_strdup("That points to fragmentation: the allocator keeps freed memory that it "
                           "does not reuse. Its statistics, such as malloc_info, show how much.");
    if (rss->cause != RSS_OUTSIDE)
        return NULL;
    if (!heap_was_traced)
        return must_strdup("The heap was not traced; record again with the default probes.");
    if (engine != ENGINE_NONE)
        return must_strdup(advise_on_engine_heap(engine));
    return must_strdup("`perf-leak watch` shows which kind of memory grows, and `record --probes "
                       "mmap` who makes new mappings.");
}
