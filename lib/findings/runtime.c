#include "findings/runtime.h"

#include "base/text.h"
#include "findings/verdict/thresholds.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const runtime_libraries[] = {
    "libc.so*", "libc-*.so", "libpthread*", "libdl*",    "libnss_*", "ld-linux*",
    "ld-2.*",   "ld-musl-*", "libstdc++*",  "libgcc_s*", "libc++*",  NULL,
};

/* Exported names come first, since a stripped library has no others. */
static const struct {
    const char *label;
    const char *const *functions;
} kinds[] = {
    {"stdio buffer", NAMES("*_IO_file_doallocate", "*_IO_wfile_doallocate", "*_IO_doallocbuf")},
    {"locale data", NAMES("*setlocale", "*bindtextdomain", "*textdomain", "*dcgettext", "_nl_*",
                          "__dcigettext", "__wcsmbs_load_conv", "__gconv_read_conf")},
    {"time zone data", NAMES("*tzset", "tzset_internal", "__tz_convert", "__tzfile_read",
                             "*localtime", "*localtime_r", "*gmtime", "*gmtime_r", "mktime")},
    {"thread-local storage", NAMES("*_dl_allocate_tls", "*__tls_get_addr*", "allocate_dtv")},
    {"dynamic loader", NAMES("*dlopen", "*dlopen@*", "*dlopen_mode", "_dl_open", "_dl_map_object*",
                             "_dl_new_object")},
    {"name service data", NAMES("*__nss_*", "*getpw*", "*getgr*", "*res_ninit", "__resolv_*")},
    {"exit handlers", NAMES("*__cxa_atexit", "__new_exitfn", "*__cxa_thread_atexit*")},
    {"C++ stream buffer", NAMES("*ios_base::sync_with_stdio*")},
};

static const char *module_name(const struct symbolizer *symbolizer, frame_id id)
{
    const struct module *module = symbolizer_module_of(symbolizer, id);
    return module ? path_basename(module->path) : "";
}

/* libstdc++ sets it aside in a constructor that has no exported name. */
static bool is_exception_pool(const struct symbolizer *symbolizer, struct stack stack,
                              uint64_t size)
{
    return stack.depth > 0 && (size == 72704 || size == 73728) &&
           starts_with(module_name(symbolizer, stack.frames[0]), "libstdc++");
}

/* Such as "stdio buffer"; NULL if the stack is not one of those. */
static const char *runtime_label(struct symbolizer *symbolizer, stack_id id, uint64_t size)
{
    struct stack stack = stacks_get(symbolizer->stacks, id);
    if (is_exception_pool(symbolizer, stack, size))
        return "C++ exception pool";

    /* Only the runtime's own frames count: a constructor that dlopen runs is not the loader's. */
    for (size_t i = 0; i < stack.depth; i++) {
        if (!matches_any(module_name(symbolizer, stack.frames[i]), runtime_libraries))
            break;
        const char *function = symbolizer_quick_name(symbolizer, stack.frames[i]);
        for (size_t kind = 0; function && kind < COUNT_OF(kinds); kind++)
            if (matches_any(function, kinds[kind].functions))
                return kinds[kind].label;
    }
    return NULL;
}

/* Compiled methods, loaded classes and the collector's tables, as against what the program asks of
 * the JVM. These grow as steadily as a leak until the JVM is warm. */
static bool is_jvms_own(struct symbolizer *symbolizer, stack_id id)
{
    struct stack stack = stacks_get(symbolizer->stacks, id);
    size_t i = 0;
    for (; i < stack.depth && starts_with(module_name(symbolizer, stack.frames[i]), "libjvm."); i++)
        if (matches_any(symbolizer_quick_name(symbolizer, stack.frames[i]) ?: "",
                        NAMES("Unsafe_*Memory*", "jni_Get*", "jni_New*", "JVM_StartThread")))
            return false;
    return i > 0;
}

/* A runtime's block that does pile up, such as the buffer of each file left open, is a leak. */
void label_runtimes(struct findings *findings)
{
    ARRAY_FOR_EACH(member, &findings->members) {
        struct site_row *row = *member;
        if (row->verdict == VERDICT_LEAK &&
            findings->window.to - findings->window.from < WARM_UP_SPAN &&
            is_jvms_own(findings->symbolizer, row->stack))
            site_row_note(row, SIGN_WARMING_UP);
        bool may_be_permanent = row->verdict == VERDICT_ONE_OFF ||
                                (row->verdict != VERDICT_LEAK && row->pooled_with == 0 &&
                                 row->site->held.blocks < FEW_BLOCKS);
        if (may_be_permanent && findings->resource.is_heap)
            row->runtime = runtime_label(findings->symbolizer, row->stack, row->largest);
        enum reason reason = row->judgement.reason;
        if (row->runtime && (reason == REASON_TOO_FEW || reason == REASON_TOO_RECENT))
            site_row_note(row, SIGN_RUNTIME);
    }
}
