/* What the fuzz targets share. Each defines the function below; scripts/fuzz links it with
 * libFuzzer, and an ordinary build with a main that replays its corpus. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path that holds these bytes until the next call. */
const char *fuzz_file(const void *data, size_t size);

/* Runs `perf-leak analyze` on a trace. `option` and `value` may be NULL; `choice` picks the
 * format. Aborts unless the command reports or fails in good order. */
void fuzz_analyze(const char *trace, size_t choice, const char *option, const char *value);
