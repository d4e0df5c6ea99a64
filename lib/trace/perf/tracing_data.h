/* The tracing data section: copies of tracefs files, of which only the event formats matter. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct tep_handle;

struct error *tracing_data_parse(struct cursor data, struct tep_handle *formats) MUST_CHECK;
