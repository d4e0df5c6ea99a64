/* What the fuzz targets share. Each defines the function below; scripts/fuzz links it with
 * libFuzzer, and an ordinary build with a main that replays its corpus. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path that holds these bytes until the next call. */
const char *fuzz_file(const void *data, size_t size);

/* Runs `perf-leak analyze` on the bytes, with options that vary with their number. Aborts unless
 * the command reports or fails in good order. */
void fuzz_analyze(const void *data, size_t size);
