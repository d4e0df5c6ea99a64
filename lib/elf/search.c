#include "elf/search.h"

#include "base/cursor.h"
#include "base/io/file.h"
#include "base/text.h"
#include "elf/debuginfod.h"
#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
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
    struct found_file found;
    char refused[PATH_MAX]; /* the first file that was there and was another, or "" */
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
    if (descriptor < 0)
        return;
    if (is_wanted(search, descriptor)) {
        search->found = (struct found_file){must_strdup(path), descriptor};
        return;
    }
    close(descriptor);
    if (!search->refused[0])
        memccpy(search->refused, path, '\0', sizeof search->refused - 1);
}

static void try_server(struct search *search, enum served_file kind, const struct module *module)
{
    if (!search->found.path)
        offer(search, debuginfod_fetch(kind, &search->build_id, module->path), "debuginfod's file");
}

/* Tries nothing if there is no `root`. */
PRINTF_LIKE(3, 4)
static void try_path(struct search *search, const char *root, const char *format, ...)
{
    if (search->found.path || !root)
        return;
    AUTO_FREE char *below = FORMAT_OWN_ARGUMENTS(format);
    AUTO_FREE char *path = must_format("%s%s", root, below);
    offer(search, open_regular_file(path), path);
}

static void try_cache(struct search *search, const struct module *module, const char *name)
{
    if (search->build_id.size == 0)
        return;
    AUTO_FREE char *cache = build_id_cache_folder();
    AUTO_FREE char *entry = build_id_relative_path(&search->build_id);
    try_path(search, module->owner->symfs, "/.debug/%s%s", entry, name);
    try_path(search, cache, "/%s%s", entry, name);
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

struct found_file search_module_file(const struct module *module)
{
    struct search search = {.build_id = module->build_id};
    const char *symfs = module->owner->symfs;
    bool is_vdso = strcmp(module->path, VDSO_PATH) == 0;
    if (is_vdso)
        offer(&search, copy_own_vdso(), module->path);
    else if (module->descriptor >= 0)
        offer(&search, fcntl(module->descriptor, F_DUPFD_CLOEXEC, 0), module->path);
    if (module->owner->is_live)
        return search.found;

    bool is_checkable = module->build_id.size > 0;
    try_path(&search, symfs, "/%s", module->path);
    if (is_checkable)
        try_path(&search, symfs, "/%s", path_basename(module->path));
    if (module->path[0] == '/' && (is_checkable || (!symfs && !module->was_deleted)))
        try_path(&search, "", "%s", module->path);
    try_cache(&search, module, is_vdso ? "/vdso" : "/elf");
    try_cache(&search, module, ""); /* the cache's older layout */
    try_server(&search, SERVED_BINARY, module);
    return search.found;
}

static void try_beside(struct search *search, const char *root, const char *file_name,
                       const char *link)
{
    AUTO_FREE char *copy = must_strdup(file_name);
    const char *folder = dirname(copy);
    if (strcmp(link, path_basename(file_name)) != 0)
        try_path(search, root, "%s/%s", folder, link);
    try_path(search, root, "%s/.debug/%s", folder, link);
    try_path(search, root, DEBUG_FOLDER "%s/%s", folder, link);
}

static void try_debug_folders(struct search *search, const struct modules *modules)
{
    if (search->build_id.size == 0)
        return;
    AUTO_FREE char *entry = build_id_relative_path(&search->build_id);
    try_path(search, modules->symfs, DEBUG_FOLDER "/%s.debug", entry);
    try_path(search, "", DEBUG_FOLDER "/%s.debug", entry);
}

static const char *loaded_path(const struct module *module)
{
    const char *path = NULL;
    dwfl_module_info(module->dwfl, NULL, NULL, NULL, NULL, NULL, &path, NULL);
    return path ?: module->path;
}

static struct debug_file debug_file_of(struct found_file found)
{
    return (struct debug_file){found.path, .descriptor = found.descriptor};
}

void expect_debug_file(struct modules *modules, const struct build_id *build_id)
{
    if (modules->expected.path)
        return;
    struct search search = {.build_id = *build_id};
    try_debug_folders(&search, modules);
    modules->expected = debug_file_of(search.found);
    debug_file_inflate_ahead(&modules->expected);
}

static void take_expected(struct module *module)
{
    struct debug_file *expected = &module->owner->expected;
    if (!expected->path || !same_file(module->debug_file.descriptor, expected->path))
        return;
    debug_file_deinit(&module->debug_file);
    module->debug_file = *expected;
    *expected = (struct debug_file){0};
}

void search_debug_file(struct module *module)
{
    struct search search = {.build_id = elf_build_id(module->elf), .has_crc = true};
    const char *link = dwelf_elf_gnu_debuglink(module->elf, &search.crc);
    try_debug_folders(&search, module->owner);
    try_cache(&search, module, "/debug");
    if (link) {
        try_beside(&search, "", loaded_path(module), link);
        try_beside(&search, module->owner->symfs, module->path, link);
        try_beside(&search, "", module->path, link);
    }
    try_server(&search, SERVED_DEBUG_FILE, module);

    module->debug_file = debug_file_of(search.found);
    if (search.found.path)
        take_expected(module);
    if (search.found.path || !search.refused[0])
        return;
    AUTO_FREE char *wanted =
        search.build_id.size > 0
            ? must_format("build id %s", build_id_format(&search.build_id).text)
            : must_format("checksum %08x", search.crc);
    module_set_problem(module,
                       "%s is the debug file of another build, and was not used; %s wants %s",
                       search.refused, module->path, wanted);
}

/* Not dwelf_dwarf_gnu_debugaltlink: opening the DWARF would decompress it all. */
static const char *read_shared_link(Elf *elf, struct build_id *id)
{
    Elf_Data *data = elf_getdata(elf_find_section(elf, ".gnu_debugaltlink"), NULL);
    if (!data || !data->d_buf)
        return NULL;
    struct cursor cursor = cursor_over(data->d_buf, data->d_size);
    const char *link = cursor_string(&cursor);
    *id = build_id_from(cursor.at, cursor_left(&cursor));
    return link;
}

bool search_shared_debug_file(struct module *module, Elf *elf)
{
    struct search search = {0};
    const char *link = read_shared_link(elf, &search.build_id);
    if (!link)
        return true;

    try_debug_folders(&search, module->owner);
    if (link[0] == '/') {
        try_path(&search, module->owner->symfs, "%s", link);
        try_path(&search, "", "%s", link);
    } else {
        AUTO_FREE char *holder = realpath(module->debug_file.path ?: loaded_path(module), NULL);
        try_path(&search, holder ? dirname(holder) : NULL, "/%s", link);
    }
    try_server(&search, SERVED_DEBUG_FILE, module);

    module->shared_debug_file =
        (struct debug_file){search.found.path, .descriptor = search.found.descriptor};
    if (!search.found.path)
        module_set_problem(module,
                           "%s has no lines: its debug information goes on in %s, which %s; "
                           "build id %s is wanted",
                           module->path, link,
                           search.refused[0] ? "is from another build" : "is missing",
                           build_id_format(&search.build_id).text);
    return search.found.path != NULL;
}

static void explain_absence(struct module *module)
{
    AUTO_FREE char *path = must_format("%s%s", module->owner->symfs ?: "", module->path);
    AUTO_CLOSE int descriptor = open_regular_file(path);
    module->is_forbidden = descriptor < 0 && errno == EACCES;
    if (module->path[0] != '/')
        return;
    if (module->is_forbidden)
        module_set_problem(module,
                           "you may not read %s, so its frames have no names; analyze with sudo, "
                           "or give a copy with --symfs",
                           path);
    else if (module->build_id.size == 0)
        module_set_problem(
            module,
            "%s is missing or was replaced, so its frames have no names; give a copy with --symfs",
            path);
    else
        module_set_problem(
            module,
            "%s %s, so its frames have no names; build id %s is wanted (try --symfs or "
            "DEBUGINFOD_URLS)",
            path, descriptor >= 0 ? "is not the file that was recorded" : "is missing",
            build_id_format(&module->build_id).text);
}

void search_explain(struct module *module)
{
    struct stat status;
    if (!module->dwfl)
        explain_absence(module);
    else if (module->build_id.size == 0 && module->inode != 0 && !module->owner->symfs &&
             stat(module->path, &status) == 0 && status.st_ino != module->inode)
        module_set_problem(
            module,
            "%s may not be the file that was recorded, and the trace has no build id to "
            "check; its names may be wrong",
            module->path);
}
