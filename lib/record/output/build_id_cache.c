#include "record/output/build_id_cache.h"

#include "base/io/file.h"
#include "base/io/invoker.h"
#include "base/span.h"
#include "elf/elf_file.h"
#include "elf/search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes every folder above the last component. The files may be private, so the folders are. */
static bool make_folders(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = must_copy_text(path, (size_t)(slash - path));
        if (mkdir(folder, 0700) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

/* A copy, where perf would link: a file that is overwritten in place takes its links with it. */
static bool copy_file(int from, const char *path)
{
    AUTO_FREE char *temporary = must_format("%s.XXXXXX", path);
    AUTO_CLOSE int to = mkostemp(temporary, O_CLOEXEC);
    if (to < 0)
        return false;
    off_t offset = 0;
    ssize_t sent;
    do
        sent = sendfile(to, from, &offset, 1 << 30);
    while (sent > 0);
    if (sent == 0 && rename(temporary, path) == 0)
        return true;
    int failure = errno;
    unlink(temporary);
    errno = failure;
    return false;
}

static bool is_cached(const char *link, const struct build_id *id)
{
    AUTO_FREE char *path = must_format("%s/elf", link);
    AUTO_CLOSE int descriptor = open_regular_file(path);
    struct build_id found = descriptor >= 0 ? file_build_id(descriptor) : (struct build_id){0};
    return build_id_equal(&found, id);
}

static struct error *add_to_cache(int descriptor, const char *path)
{
    struct build_id id = file_build_id(descriptor);
    AUTO_FREE char *cache = build_id_cache_folder();
    if (id.size == 0 || !cache || strstr(path, "/../"))
        return NULL;
    AUTO_FREE char *name = build_id_relative_path(&id);
    AUTO_FREE char *link = must_format("%s/%s", cache, name);
    if (is_cached(link, &id))
        return NULL;

    struct span original = span_of(path);
    span_drop_suffix(&original, " (deleted)");
    AUTO_FREE char *entry =
        must_format("../..%.*s/%s", SPAN_ARGUMENTS(original), build_id_format(&id).text);
    AUTO_FREE char *copy = must_format("%s%s/elf", cache, entry + strlen("../.."));
    if (!make_folders(copy) || !copy_file(descriptor, copy) || !make_folders(link))
        return error_from_errno("cannot keep a copy of %s in %s", path, cache);
    unlink(link);
    return symlink(entry, link) == 0 || errno == EEXIST ? NULL
                                                        : error_from_errno("cannot make %s", link);
}

struct error *cache_by_build_id(int descriptor, const char *path)
{
    invoker_enter();
    struct error *error = add_to_cache(descriptor, path);
    invoker_leave();
    return error;
}

void cache_modules_of_stacks(const struct stacks *stacks, const struct modules *modules,
                             struct warnings *warnings)
{
    CLEANUP(number_set_deinit) struct number_set used = {0};
    for (frame_id frame = 0; frame < stacks->frames.strings.count; frame++)
        if (stacks_frame(stacks, frame)->module != NO_MODULE)
            number_set_intern(&used, stacks_frame(stacks, frame)->module);

    ARRAY_FOR_EACH(index, &used.numbers) {
        const struct module *module = modules->list.items[*index];
        struct error *error =
            module->descriptor >= 0 ? cache_by_build_id(module->descriptor, module->path) : NULL;
        if (error) {
            warnings_add(warnings, "%s; its names will be lost if it changes", error->message);
            error_free(error);
            return;
        }
    }
}
