#include "elf/engine.h"

#include "base/text.h"
#include "elf/elf_file.h"

static const struct {
    const char *name, *files[7];
} engines[ENGINE_COUNT] = {
    [ENGINE_CPYTHON] = {"CPython", {"python", "python[23]", "python[23].*", "libpython[23]*"}},
    [ENGINE_RUBY] = {"Ruby", {"ruby", "ruby[0-9]*", "libruby.*", "libruby-*"}},
    [ENGINE_PHP] = {"PHP",
                    {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp.*", "libphp[0-9]*"}},
    [ENGINE_V8] = {"V8", {"node", "nodejs", "libnode.so*", "libv8.so*"}},
    [ENGINE_JVM] = {"JVM", {"libjvm.so"}},
    [ENGINE_GO] = {"Go", {NULL}},
};

enum engine engine_of_file(const char *path, Elf *elf)
{
    for (enum engine engine = 0; engine < ENGINE_COUNT; engine++)
        if (matches_any(path_basename(path), engines[engine].files))
            return engine;
    return elf && elf_is_go(elf) ? ENGINE_GO : ENGINE_NONE;
}

const char *engine_name(enum engine engine)
{
    return engines[engine].name;
}
