#include "symbols/demangle.h"

#include "base/memory.h"
#include "base/text.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

/* Two dots are no suffix: they are "::" in Rust. */
static void drop_clone_suffixes(char *name)
{
    static const char *const suffixes[] = {".cold*",       ".part.*",     ".isra.*",
                                           ".constprop.*", ".lto_priv.*", ".llvm.*",
                                           ".localalias*", ".__uniq.*",   NULL};
    for (char *dot = name; (dot = strchr(dot, '.')); dot++) {
        if (dot > name && dot[-1] != '.' && matches_any(dot, suffixes)) {
            *dot = '\0';
            return;
        }
    }
}

bool is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

char *readable_name(const char *symbol)
{
    char *name = must_copy_text(symbol, strcspn(symbol, "@"));
    drop_clone_suffixes(name);
    char *demangled = is_mangled(name) ? cplus_demangle(name, DMGL_AUTO) : NULL;
    if (!demangled)
        return name;
    free(name);
    return demangled;
}

char *readable_type_name(const char *mangled)
{
    return cplus_demangle_v3(mangled, DMGL_TYPES | DMGL_PARAMS);
}
