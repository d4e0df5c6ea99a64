/* C++ types as a programmer writes them, and not as the compiler spells them out. */
#pragma once

#include "base/span.h"

/* Without default arguments and inline namespaces, and of a bounded length. The caller frees it. */
char *short_type_name(const char *name) NEVER_NULL;

/* The T of "PREFIX T, ...>", where the prefix ends with '<'. Empty if the name starts otherwise. */
struct span first_template_argument(const char *name, const char *prefix);
