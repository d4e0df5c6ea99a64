/* What a row of the account has of a runtime's objects, and which lines of Python made them. */
#pragma once

#include "report/words/account_words.h"

/* Of the conclusion's row. All zeros unless it has many objects. */
struct row_objects {
    const char *type;
    uint64_t count;
    location_array lines; /* only Python's, the innermost first */
    bool are_made_there;  /* else the lines are those of a traced block that they keep */
};

struct row_objects objects_of_row(const struct subject *subject);
void row_objects_deinit(struct row_objects *objects);

/* "...server.history": like clip_name, but without its first parts rather than its end. */
char *clip_dotted_name(const char *name, size_t width) NEVER_NULL;
/* "60,000 Visit made at app.py:31" */
char *describe_objects(const struct row_objects *objects, size_t width, bool has_place) NEVER_NULL;
/* "Visit.__init__ app.py:12 < index app.py:31", without the libraries' inner frames. NULL if there
 * is no line of Python. */
char *describe_python_lines(const location_array *locations);
/* NULL unless the conclusion's objects call for a step of their own. */
const char *advise_on_objects(const struct subject *subject);
