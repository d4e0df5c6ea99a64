#include "report/json_value.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

json_t *value_of_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO_FREE char *printable = text_printable(text);
    return json_string(printable);
}

json_t *value_of_texts(const char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, value_of_text(texts[i]));
    return list;
}

json_t *value_of_count(uint64_t number)
{
    return json_integer((json_int_t)MIN(number, INT64_MAX));
}

json_t *value_of_known_count(bool is_known, uint64_t number)
{
    return is_known ? value_of_count(number) : json_null();
}

json_t *value_of_real(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *value_of_frame(const struct location *location)
{
    json_t *frame = OBJECT({"function", value_of_text(location->function)},
                           {"file", value_of_text(location->file)},
                           {"line", value_of_known_count(location->line > 0, location->line)},
                           {"module", value_of_text(location->module)},
                           {"offset", json_sprintf("0x%" PRIx64, location->offset)},
                           {"inlined", json_boolean(location->is_inlined)});
    if (location->is_python)
        json_object_set_new(frame, "language", json_string("python"));
    return frame;
}

json_t *object_of(const struct member *members, size_t count)
{
    json_t *object = must_exist(json_object());
    for (size_t i = 0; i < count; i++)
        json_object_set_new_nocheck(object, members[i].key, must_exist(members[i].value));
    return object;
}

char *text_of_value(json_t *value, size_t flags)
{
    char *text = must_exist(json_dumps(value, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    json_decref(value);
    return text;
}

void write_json_value(FILE *out, json_t *value)
{
    AUTO_FREE char *text = text_of_value(value, 0);
    fputs(text, out);
}

void write_json_start(FILE *out)
{
    fputs("{\n", out);
    write_json_member(out, "schema", value_of_count(JSON_SCHEMA));
}

void write_json_member(FILE *out, const char *key, json_t *value)
{
    fprintf(out, "  \"%s\": ", key);
    write_json_value(out, value);
    fputs(",\n", out);
}

void write_json_table(FILE *out, const char *key, void *context, size_t rows,
                      void (*write_row)(FILE *out, void *context, size_t row))
{
    fprintf(out, "  \"%s\": [", key);
    for (size_t i = 0; i < rows && !ferror(out); i++) {
        fputs(i > 0 ? ",\n    " : "\n    ", out);
        write_row(out, context, i);
    }
    fputs(rows > 0 ? "\n  ],\n" : "],\n", out);
}

void write_json_end(FILE *out, const char *key, json_t *value)
{
    fprintf(out, "  \"%s\": ", key);
    write_json_value(out, value);
    fputs("\n}\n", out);
}

json_t *value_of_bytes(double bytes)
{
    return value_of_count((uint64_t)fmin(fmax(bytes, 0), 0x1p62));
}
