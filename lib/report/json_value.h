/* Short ways to build and write JSON values, for every report in that format. */
#pragma once

#include "symbols/symbolizer.h"

#include <jansson.h>
#include <stdio.h>

enum {
    JSON_SCHEMA = 1
};

/* Made printable; null for NULL. */
json_t *value_of_text(const char *text);
json_t *value_of_texts(const char *const *texts, size_t count);
json_t *value_of_count(uint64_t number);
/* Of an estimate, which may be out of range. */
json_t *value_of_bytes(double bytes);
json_t *value_of_known_count(bool is_known, uint64_t number);
/* null for NAN. */
json_t *value_of_real(double number);
json_t *value_of_frame(const struct location *location);

struct member {
    const char *key;
    json_t *value;
};

json_t *object_of(const struct member *members, size_t count);

#define OBJECT(...)                           \
    object_of((struct member[]){__VA_ARGS__}, \
              sizeof((struct member[]){__VA_ARGS__}) / sizeof(struct member))

/* These take over `value`. `flags` are jansson's, and the caller frees the text. */
char *text_of_value(json_t *value, size_t flags);
void write_json_value(FILE *out, json_t *value);

/* A report is one object, written a member at a time. */
void write_json_start(FILE *out);
void write_json_member(FILE *out, const char *key, json_t *value);
/* Rows are built and written one at a time, so a long table costs no memory. */
void write_json_table(FILE *out, const char *key, void *context, size_t rows,
                      void (*write_row)(FILE *out, void *context, size_t row));
void write_json_end(FILE *out, const char *key, json_t *value);
