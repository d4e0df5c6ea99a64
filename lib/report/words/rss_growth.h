/* How RSS grew, and where to look for the cause. */
#pragma once

#include "findings/overview/overview.h"

/* Whether it grew in a way that the entries do not already tell of. */
bool rss_is_news(const struct rss_trend *rss);

/* One sentence. With `has_leaks`, it is for leaks that explain under half the growth. */
char *describe_rss_growth(const struct rss_trend *rss, bool has_leaks);

/* The next step; NULL if that is to read the entries. */
char *advise_on_rss(const struct rss_trend *rss, enum engine engine, bool heap_was_traced);
