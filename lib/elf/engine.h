/* What runs a program that is written in another language, and keeps a heap of its own. */
#pragma once

#include <libelf.h>

/* Recordings keep these numbers. */
enum engine {
    ENGINE_NONE,
    ENGINE_CPYTHON,
    ENGINE_RUBY,
    ENGINE_PHP,
    ENGINE_V8,
    ENGINE_JVM,
    ENGINE_GO,
    ENGINE_COUNT
};

/* By its name. Go has none of its own, and is recognized only by `elf`, which may be NULL. */
enum engine engine_of_file(const char *path, Elf *elf);
/* NULL for ENGINE_NONE. */
const char *engine_name(enum engine engine);
