#include "elf/search.h"

#include "base/file.h"
#include "base/text.h"
#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* Tries paths in turn until one holds the wanted file. */
struct search {
    struct build_id build_id;
    bool has_crc; /* the check for a debug file when there is no build id */
    uint32_t crc;
    int descriptor;
    char **found;
};

char *build_id_cache_folder(void)
{
    const char *chosen = getenv("PERF_BUILDID_DIR");
    if (chosen && *chosen)
        return must_strdup(chosen);
    const char *home = getenv("HOME");
    return home && *home ? must_format("%s/.debug", home) : NULL;
}

char *build_id_relative_path(const struct build_id *id)
{
    struct build_id_text hex = build_id_format(id);
    return must_format(".build-id/%.2s/%s", hex.text, hex.text + 2);
}

static bool is_wanted(const struct search *search, int descriptor)
{
    CLEANUP(elf_end_pointee) Elf *elf = elf_open(descriptor);
    if (!elf)
        return false;
    if (search->build_id.size > 0) {
        struct build_id found = elf_build_id(elf);
        return build_id_equal(&found, &search->build_id);
    }
    size_t size = 0;
    const unsigned char *bytes = (const unsigned char *)elf_rawfile(elf, &size);
    return !search->has_crc || (bytes && crc32_z(0, bytes, size) == search->crc);
}

static void offer(struct search *search, int descriptor, const char *path)
{
    if (descriptor >= 0 && is_wanted(search, descriptor)) {
        search->descriptor = descriptor;
        *search->found = must_strdup(path);
    } else if (descriptor >= 0) {
        close(descriptor);
    }
}

PRINTF_LIKE(2, 3) static void try_path(struct search *search, const char *format, ...)
{
    if (search->descriptor >= 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = must_vformat(format, arguments);
    va_end(arguments);
    offer(search, open_regular_file(path), path);
}

static void try_cache(struct search *search, const struct module *module, const char *name)
{
    if (search->build_id.size == 0)
        return;
    AUTO_FREE char *cache = build_id_cache_folder();
    AUTO_FREE char *entry = build_id_relative_path(&search->build_id);
    if (module->owner->symfs)
        try_path(search, "%s/.debug/%s%s", module->owner->symfs, entry, name);
    if (cache)
        try_path(search, "%s/%s%s", cache, entry, name);
}

/* The kernel maps one vdso into every process, so ours serves if the kernel is the same. */
static int copy_own_vdso(void)
{
    const Elf64_Ehdr *header =
        (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
    int descriptor = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (descriptor >= 0)
        write_fully(descriptor, header,
                    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    return descriptor;
}

int search_module_file(const struct module *module, char **found)
{
    struct search search = {.build_id = module->build_id, .descriptor = -1, .found = found};
    const char *symfs = module->owner->symfs;
    bool is_vdso = strcmp(module->path, VDSO_PATH) == 0;
    if (is_vdso)
        offer(&search, copy_own_vdso(), module->path);
    else if (module->descriptor >= 0)
        offer(&search, fcntl(module->descriptor, F_DUPFD_CLOEXEC, 0), module->path);
    if (module->owner->is_live)
        return search.descriptor;

    bool is_checkable = module->build_id.size > 0;
    if (symfs) {
        try_path(&search, "%s/%s", symfs, module->path);
        if (is_checkable)
            try_path(&search, "%s/%s", symfs, path_basename(module->path));
    }
    if (module->path[0] == '/' && (is_checkable || (!symfs && !module->was_deleted)))
        try_path(&search, "%s", module->path);
    try_cache(&search, module, is_vdso ? "/vdso" : "/elf");
    try_cache(&search, module, ""); /* the cache's older layout */
    return search.descriptor;
}

static void try_beside(struct search *search, const char *root, const char *file_name,
                       const char *link)
{
    AUTO_FREE char *copy = must_strdup(file_name);
    const char *folder = dirname(copy);
    if (strcmp(link, path_basename(file_name)) != 0)
        try_path(search, "%s%s/%s", root, folder, link);
    try_path(search, "%s%s/.debug/%s", root, folder, link);
    try_path(search, "%s" DEBUG_FOLDER "%s/%s", root, folder, link);
}

static void try_debug_folders(struct search *search, const struct module *module)
{
    if (search->build_id.size == 0)
        return;
    AUTO_FREE char *entry = build_id_relative_path(&search->build_id);
    if (module->owner->symfs)
        try_path(search, "%s" DEBUG_FOLDER "/%s.debug", module->owner->symfs, entry);
    try_path(search, DEBUG_FOLDER "/%s.debug", entry);
}

int search_debug_file(const struct module *module, const char *file_name, const char *link,
                      uint32_t crc, char **found)
{
    struct search search = {elf_build_id(module->elf), true, crc, -1, found};
    try_debug_folders(&search, module);
    try_cache(&search, module, "/debug");
    if (link && file_name)
        try_beside(&search, "", file_name, link);
    if (link && module->owner->symfs)
        try_beside(&search, module->owner->symfs, module->path, link);
    if (link)
        try_beside(&search, "", module->path, link);
    return search.descriptor;
}

int search_shared_debug_file(const struct module *module, const char *link, char **found)
{
    Dwarf_Addr bias;
    const char *name;
    const void *id = NULL;
    ssize_t size =
        dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module->dwfl, &bias), &name, &id);
    if (size <= 0 || !link)
        return -1;

    struct search search = {
        .build_id = build_id_from(id, (size_t)size), .descriptor = -1, .found = found};
    try_debug_folders(&search, module);
    if (module->owner->symfs)
        try_path(&search, "%s/%s", module->owner->symfs, link);
    if (link[0] == '/')
        try_path(&search, "%s", link);
    return search.descriptor;
}

static char *explain_absence(const struct module *module)
{
    const char *symfs = module->owner->symfs;
    AUTO_FREE char *path = must_format("%s%s", symfs ?: "", module->path);
    AUTO_CLOSE int descriptor = open_regular_file(path);
    if (module->build_id.size == 0)
        return must_format(
            "%s is missing or was replaced, so its frames have no names; give a copy with --symfs",
            path);
    return must_format("%s %s, so its frames have no names; build id %s is wanted (try --symfs or "
                       "DEBUGINFOD_URLS)",
                       path, descriptor >= 0 ? "is not the file that was recorded" : "is missing",
                       build_id_format(&module->build_id).text);
}

char *search_explain(const struct module *module)
{
    if (!module->dwfl)
        return module->path[0] == '/' ? explain_absence(module) : NULL;

    struct stat status;
    if (module->build_id.size > 0 || module->inode == 0 || module->owner->symfs ||
        stat(module->path, &status) != 0 || status.st_ino == module->inode)
        return NULL;
    return must_format("%s may not be the file that was recorded, and the trace has no build id to "
                       "check; its names may be wrong",
                       module->path);
}
