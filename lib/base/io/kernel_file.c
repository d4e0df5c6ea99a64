#include "base/io/kernel_file.h"

#include "base/io/file.h"

char *read_kernel_file(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = must_vformat(path_format, arguments);
    va_end(arguments);
    char *text = NULL;
    error_free(read_file(path, MAX_PROC_FILE, &text, NULL));
    return text ?: must_strdup("");
}

struct span proc_find_value(const char *text, const char *key)
{
    for (struct span lines = span_of(text); !span_is_empty(lines);) {
        struct span line = span_take_until(&lines, '\n');
        if (span_drop_prefix(&line, key) && span_drop_prefix(&line, ":"))
            return span_trim(line);
    }
    return span_of("");
}

uint64_t proc_find_number(const char *text, const char *key)
{
    struct span value = proc_find_value(text, key);
    uint64_t number;
    return span_take_decimal(&value, &number) ? number * (span_ends_with(value, "kB") ? KIB : 1)
                                              : 0;
}

uint64_t proc_available_memory(void)
{
    AUTO_FREE char *text = read_kernel_file("/proc/meminfo");
    return proc_find_number(text, "MemAvailable");
}
