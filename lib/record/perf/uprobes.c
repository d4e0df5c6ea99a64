#include "record/perf/uprobes.h"

#include "base/io/file.h"
#include "base/span.h"
#include "base/text.h"
#include "base/units.h"
#include "process/proc.h"
#include "record/perf/channel_shape.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <tracefs.h>
#include <unistd.h>

enum {
    MAX_PREFIX = 40,
    HASH_DIGITS = 8
};

#define ANY_UPROBE (TRACEFS_DYNEVENT_UPROBE | TRACEFS_DYNEVENT_URETPROBE)

const char *uprobes_owner(void)
{
    const char *chosen = getenv("PERF_LEAK_GROUP");
    return chosen && *chosen ? chosen : "perfleak";
}

/* Asked for once: libtracefs searches again, and leaks, whenever the folder looks wrong. */
static const char *tracefs_folder(void)
{
    static const char *folder;
    if (!folder)
        folder = tracefs_tracing_dir();
    return folder;
}

static char *tracefs_path(const char *name)
{
    return must_format("%s/%s", tracefs_folder() ?: "/sys/kernel/tracing", name);
}

/* The milder mode, `integrity`, leaves tracefs alone. */
static bool is_locked_down(void)
{
    AUTO_FREE char *modes = read_kernel_file("/sys/kernel/security/lockdown");
    return strstr(modes, "[confidentiality]") != NULL;
}

/* Lockdown leaves tracefs empty if it began at boot. Else only opening a file shows it. */
struct error *uprobes_check(void)
{
    if (is_locked_down())
        return error_new(
            "the kernel is locked down for confidentiality, which forbids tracing even "
            "to root; boot with lockdown=integrity, or use `perf-leak scan`");
    tracefs_set_loglevel(TEP_LOG_NONE);
    AUTO_FREE char *path = tracefs_path("uprobe_events");
    AUTO_CLOSE int definitions = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (definitions >= 0)
        return NULL;
    if (geteuid() != 0)
        return error_new("probes need root; run perf-leak with sudo");
    if (errno == EPERM)
        return error_from_errno("kernel lockdown or a security policy forbids probes: %s", path);
    if (errno != ENOENT)
        return error_from_errno(
            "probes cannot be defined here; in a container, run perf-leak on the host: %s", path);
    if (!tracefs_folder())
        return error_new("tracefs is not mounted and cannot be, so there are no uprobes; mount it "
                         "on /sys/kernel/tracing, or in a container run perf-leak on the host");
    return error_new("this kernel has no uprobes (%s is missing); it needs CONFIG_UPROBE_EVENTS, "
                     "and must not be locked down",
                     path);
}

static char *format_source(const struct probe_operand *operand)
{
    if (operand->source == FROM_CONSTANT || operand->source == FROM_STACK_SLOT)
        return must_format("%s%" PRId64, operand->source == FROM_CONSTANT ? "\\" : "$stack",
                           operand->number);
    const char *name = arch_host()->registers[operand->number].uprobe;
    return operand->source == FROM_MEMORY ? must_format("%+d(%s)", operand->offset, name)
                                          : must_strdup(name);
}

/* "NAME=SOURCE:TYPE ...", as in "bytes=%di:x64". The caller frees it. */
static char *format_fields(const struct probe_event *event, const struct probe_site *site)
{
    char *fields = must_strdup("");
    for (const struct probe_operand *operand = site->operands;
         operand < site->operands + site->operand_count; operand++) {
        AUTO_FREE char *source = format_source(operand);
        must_append(&fields, " ", "%s=%s:%c%u", meaning_field_name(event->name, operand->meaning),
                    source, operand->is_signed ? 's' : 'x', operand->bits);
    }
    return fields;
}

static void add_slots(char **fields, const struct probe_site *site, enum slot_width width,
                      size_t count)
{
    const struct probe_operand *operand = site->operands;
    const struct probe_operand *end = operand + site->operand_count;
    const struct probe_operand spare = {.source = FROM_CONSTANT};
    for (size_t slot = 0; slot < count; slot++) {
        while (operand < end && slot_width_of(operand) != width)
            operand++;
        AUTO_FREE char *source = format_source(operand < end ? operand++ : &spare);
        must_append(fields, " ", "%s%zu=%s:x%zu", slot_prefix(width), slot, source,
                    8 * slot_size(width));
    }
}

/* The same for a probe of a channel. `which` is the position of its event in the plan. */
static char *format_slots(const struct channel_shape *shape, const struct probe_site *site,
                          size_t which)
{
    const struct arch *arch = arch_host();
    char *fields = NULL;
    if (shape->wants_stack)
        must_append(&fields, " ", STACK_POINTER_FIELD "=%s:x64",
                    arch->registers[arch->stack_pointer].uprobe);
    for (enum slot_width width = 0; width < SLOT_WIDTH_COUNT; width++)
        add_slots(&fields, site, width, shape->slots[width]);
    must_append(&fields, " ", WHICH_FIELD "=\\%zu:u16", which);
    return fields;
}

static uint64_t hash_plan(const struct plan *plan)
{
    uint64_t hash = 0;
    ARRAY_FOR_EACH(event, &plan->events) {
        ARRAY_FOR_EACH(site, &event->sites) {
            const struct stat *file = &site->binary->status;
            AUTO_FREE char *fields = format_fields(event, site);
            AUTO_FREE char *text =
                must_format("%s %ju %ju %" PRIx64 " %s", event->name, (uintmax_t)file->st_dev,
                            (uintmax_t)file->st_ino, site->offset, fields);
            hash = hash_mix(hash, hash_bytes(text, strlen(text)));
        }
    }
    return hash;
}

struct error *group_for_plan(const struct plan *plan, enum group_kind kind,
                             struct probe_group *group)
{
    char prefix[MAX_PREFIX + 1];
    make_identifier(uprobes_owner(), prefix, sizeof prefix);
    if (strcmp(prefix, uprobes_owner()) != 0)
        return error_new(
            "PERF_LEAK_GROUP must be a name of up to %d letters, digits and single underscores",
            MAX_PREFIX);
    uint64_t hash =
        kind == GROUP_KEPT ? hash_plan(plan) : hash_mix(time_now(), (uint64_t)getpid() << 40);
    group->kind = kind;
    snprintf(group->name, sizeof group->name, "%s_%c%08" PRIx32, prefix, (char)kind,
             (uint32_t)hash);
    return NULL;
}

static bool is_own_group(const char *name, enum group_kind kind)
{
    struct span rest = span_of(name);
    uint64_t hash;
    return span_drop_prefix(&rest, uprobes_owner()) &&
           span_drop_prefix(&rest, (char[]){'_', (char)kind, '\0'}) &&
           span_length(rest) == HASH_DIGITS && span_take_hex(&rest, &hash) && span_is_empty(rest);
}

/* The kernel hands out uprobe_events a page at a time, and finds its place again by counting lines.
 * So if somebody deletes a line that we have read, we skip one. A reading is whole if all its lines
 * are still there in the next one. */
static struct error *read_definitions(char **text)
{
    AUTO_FREE char *path = tracefs_path("uprobe_events");
    TRY(read_file(path, 256 * MIB, text, NULL));
    for (nanoseconds deadline = time_now() + 10 * SECOND; time_now() < deadline;) {
        char *again = NULL;
        TRY(read_file(path, 256 * MIB, &again, NULL));
        if (starts_with(again, *text)) {
            free(again);
            return NULL;
        }
        free(*text);
        *text = again;
    }
    return error_new("%s keeps changing, so it cannot be read whole; try again", path);
}

/* Read by hand: libtracefs gives up on the whole list at one line that it cannot parse, and the
 * lines are other people's too. Returns false for those. */
static bool take_group_of(const char *line, struct probe_group *group)
{
    return sscanf(line, "%*[pr]:%63[^/]/", group->name) == 1 &&
           (is_own_group(group->name, GROUP_KEPT) || is_own_group(group->name, GROUP_RECORDING));
}

static struct error *count_sites(const char *group, size_t *count)
{
    AUTO_FREE char *text = NULL;
    TRY(read_definitions(&text));
    struct probe_group found;
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
        *count += take_group_of(line, &found) && strcmp(found.name, group) == 0;
    return NULL;
}

static struct error *remove_event(const char *group, const char *name)
{
    /* Deleting goes by name, and takes all of the event's sites. */
    struct tracefs_dynevent *event = must_exist(tracefs_uprobe_alloc(group, name, "/", 0, NULL));
    errno = 0;
    int code = tracefs_dynevent_destroy(event, false) == 0 ? 0 : errno;
    tracefs_dynevent_free(event);
    if (code == 0 || code == ENOENT)
        return NULL;
    errno = code;
    struct error *error =
        code == EBUSY
            ? error_new("the probes of %s are in use; end that recording and try again", group)
            : error_from_errno("cannot remove %s/%s", group, name);
    error->code = code;
    return error;
}

static void free_list(char **const *list)
{
    tracefs_list_free(*list);
}

/* Goes by the group's own folder, which nobody else's deletion can disturb. */
struct error *uprobes_remove(const char *group)
{
    CLEANUP(free_list) char **events = tracefs_system_events(tracefs_folder(), group);
    for (char **event = events; event && *event; event++)
        TRY(remove_event(group, *event));
    return NULL;
}

/* Goes on past a failure. `removed` counts sites, unless it is NULL. */
static struct error *remove_groups(enum group_kind kind, size_t *removed)
{
    CLEANUP(free_list) char **groups = tracefs_event_systems(tracefs_folder());
    struct error *first_error = NULL;
    for (char **group = groups; group && *group; group++) {
        if (!is_own_group(*group, kind))
            continue;
        size_t sites = 0;
        if (removed)
            error_free(count_sites(*group, &sites));
        struct error *error = uprobes_remove(*group);
        if (removed && !error)
            *removed += sites;
        first_error = error_first(first_error, error);
    }
    return first_error;
}

/* The lock is on tracefs's own file, which is the same one in every namespace, and on a byte of it
 * for each owner. A holder that has been stopped must not block us for ever. */
static int take_lock(short type, nanoseconds timeout)
{
    AUTO_FREE char *path = tracefs_path("uprobe_events");
    int descriptor = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    const char *owner = uprobes_owner();
    struct flock byte = {
        .l_type = type, .l_start = (uint32_t)hash_bytes(owner, strlen(owner)), .l_len = 1};
    for (nanoseconds deadline = time_now() + timeout;
         descriptor >= 0 && fcntl(descriptor, F_OFD_SETLK, &byte) != 0; usleep(5000)) {
        if (time_now() >= deadline) {
            close(descriptor);
            return -1;
        }
    }
    return descriptor;
}

int uprobes_hold_off_sweeps(void)
{
    return take_lock(F_RDLCK, 10 * SECOND);
}

void uprobes_sweep(size_t *removed)
{
    bool has_any = false;
    CLEANUP(free_list) char **groups = tracefs_event_systems(tracefs_folder());
    for (char **group = groups; group && *group; group++)
        has_any |= is_own_group(*group, GROUP_RECORDING);
    AUTO_CLOSE int lock = has_any ? take_lock(F_WRLCK, 2 * SECOND) : -1;
    if (lock >= 0)
        error_free(remove_groups(GROUP_RECORDING, removed));
}

struct error *uprobes_remove_all(size_t *removed)
{
    *removed = 0;
    uprobes_sweep(removed);
    return remove_groups(GROUP_KEPT, removed);
}

/* The kernel refuses a path with a space or "#", and the file may be deleted or in a container. */
static char *path_for_kernel(const struct binary *binary)
{
    AUTO_FREE char *quoted = text_shell_quoted(binary->path);
    if (strcmp(quoted, binary->path) == 0 && binary->path[0] == '/' &&
        same_file(binary->descriptor, binary->path))
        return must_strdup(binary->path);
    return must_format("/proc/self/fd/%d", binary->descriptor);
}

static struct error *install_site(const struct plan *plan, const struct probe_group *group,
                                  const struct probe_event *event, const struct probe_site *site)
{
    bool is_kept = group->kind == GROUP_KEPT;
    struct channel_shape channel = channel_shape_of(plan, channel_of(event));
    AUTO_FREE char *path = path_for_kernel(site->binary);
    AUTO_FREE char *fields =
        is_kept ? format_fields(event, site)
                : format_slots(&channel, site, (size_t)(event - plan->events.items));
    struct tracefs_dynevent *probe =
        must_exist((event->is_return_probe ? tracefs_uretprobe_alloc : tracefs_uprobe_alloc)(
            group->name, is_kept ? event->name : channel.name, path, site->offset, fields));
    struct error *error = NULL;
    if (tracefs_dynevent_create(probe) != 0)
        error = error_from_errno("the kernel refuses the probe %s at %s+0x%" PRIx64 "%s",
                                 event->name, site->binary->path, site->offset,
                                 errno == EMFILE ? "" : " (Linux 5.4 or later is needed)");
    tracefs_dynevent_free(probe);
    return error;
}

struct error *uprobes_install(const struct plan *plan, const struct probe_group *group)
{
    /* Two runs of `probe` may want the same group at once. */
    bool is_kept = group->kind == GROUP_KEPT;
    AUTO_CLOSE int lock = is_kept ? take_lock(F_WRLCK, 10 * SECOND) : -1;
    size_t wanted = 0;
    ARRAY_FOR_EACH(event, &plan->events)
        wanted += event->sites.count;
    size_t installed = 0;
    if (is_kept)
        TRY(count_sites(group->name, &installed));
    if (installed == wanted)
        return NULL;

    TRY(uprobes_remove(group->name));
    struct error *error = NULL;
    ARRAY_FOR_EACH(event, &plan->events)
        ARRAY_FOR_EACH(site, &event->sites)
            error = error ?: install_site(plan, group, event, site);
    return error ? error_first(error, uprobes_remove(group->name)) : NULL;
}

static void print_line(FILE *out, const char *line)
{
    AUTO_FREE char *printable = text_printable(line);
    fprintf(out, "%s\n", printable);
}

void uprobes_print_plan(FILE *out, const struct plan *plan, const struct probe_group *group)
{
    ARRAY_FOR_EACH(event, &plan->events) {
        ARRAY_FOR_EACH(site, &event->sites) {
            AUTO_FREE char *fields = format_fields(event, site);
            AUTO_FREE char *line =
                must_format("%c:%s/%s %s:0x%" PRIx64 " %s", event->is_return_probe ? 'r' : 'p',
                            group->name, event->name, site->binary->path, site->offset, fields);
            print_line(out, line);
        }
    }
}

struct error *uprobes_print_installed(FILE *out)
{
    AUTO_FREE char *text = NULL;
    TRY(read_definitions(&text));
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
        if (take_group_of(line, &(struct probe_group){0}))
            print_line(out, line);
    return NULL;
}

char *uprobes_read_header(const char *name)
{
    AUTO_FREE char *path = must_format("events/%s", name);
    return tracefs_instance_file_read(NULL, path, NULL) ?: must_strdup("");
}
