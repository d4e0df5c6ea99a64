#include "gate/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define SAMPLED_HEAP (16384 * MIB) /* that the table has room for */
#define USUAL_TABLE (UINT64_C(1) << 15)
#define SMALLEST_TABLE (UINT64_C(1) << 12)
#define USUAL_SLOTS (256 * KIB)       /* a page for each thread, and those of the patched code */
#define HUGE_SIZE (UINT64_C(1) << 63) /* no allocation of it succeeds */

bool is_gate_mapping(const struct proc_mapping *mapping)
{
    return mapping->is_executable && mapping->file_offset == GATE_RUNTIME &&
           strcmp(mapping->path, "/memfd:" GATE_FILE_NAME " (deleted)") == 0;
}

int gate_file_open(int32_t tid, const struct proc_mapping *mapping)
{
    AUTO_FREE char *path =
        must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    /* We write to it as root, so it must be no real file that was given this name. */
    struct stat status;
    if (file < 0 || (fcntl(file, F_GET_SEALS) >= 0 && fstat(file, &status) == 0 &&
                     status.st_nlink == 0 && status.st_ino == mapping->inode))
        return file;
    close(file);
    return -1;
}

bool gate_file_lock(int file)
{
    return fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

bool gate_file_read_manifest(int file, struct manifest *manifest)
{
    if (pread(file, manifest, sizeof *manifest, GATE_MANIFEST) != sizeof *manifest ||
        memcmp(manifest->magic, MANIFEST_MAGIC, sizeof manifest->magic) != 0 ||
        manifest->count > GATE_MAX_FUNCTIONS)
        return false;
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->patches[i].size < JUMP_SIZE || manifest->patches[i].size > DETOUR_MAX_PATCH)
            return false;
    return true;
}

bool gate_file_holds(int file, const byte_array *image)
{
    AUTO_FREE unsigned char *bytes = must_alloc(image->count, 1);
    return pread(file, bytes, image->count, GATE_RUNTIME) == (ssize_t)image->count &&
           memcmp(bytes, image->items, image->count) == 0;
}

static struct error *write_at(int file, const void *bytes, size_t size, off_t offset)
{
    return pwrite(file, bytes, size, offset) == (ssize_t)size
               ? NULL
               : error_from_errno("the sampler's code cannot be written");
}

struct error *gate_file_write(int file, const byte_array *image)
{
    return write_at(file, image->items, image->count, GATE_RUNTIME);
}

uint64_t gate_data_size(uint64_t table_size)
{
    return USUAL_SLOTS + table_size * (1 + sizeof(uint64_t));
}

uint64_t gate_table_size(const struct sampling *sampling, uint64_t room)
{
    uint64_t size = USUAL_TABLE;
    while (size < UINT64_C(1) << TABLE_BITS && size * sampling->interval < SAMPLED_HEAP)
        size *= 2;
    while (size >= SMALLEST_TABLE && gate_data_size(size) > room)
        size /= 2;
    return size >= SMALLEST_TABLE ? size : 0;
}

/* Only one byte differs, so a thread sees either value. */
static uint64_t smallest_size(const struct sampling *sampling, bool is_open)
{
    return (sampling->smallest & ~HUGE_SIZE) | (is_open ? 0 : HUGE_SIZE);
}

struct error *gate_file_prepare(int file, const struct sampling *sampling, uint64_t table_size,
                                const char *owner)
{
    uint64_t words[(SETTING_OWNER + GATE_OWNER_SIZE) / 8] = {
        [SETTING_MASK / 8] = table_size - 1,
        [SETTING_SCALE / 8] = (uint64_t)ldexp((double)sampling->interval * M_LN2, SCALE_BITS),
        [SETTING_SMALLEST / 8] = smallest_size(sampling, false),
        [SETTING_SPAN / 8] =
            sampling->has_sizes ? sampling->largest - sampling->smallest : HUGE_SIZE - 1,
    };
    snprintf((char *)words + SETTING_OWNER, GATE_OWNER_SIZE, "%s", owner);
    if (getrandom(&words[SETTING_SEED / 8], sizeof *words, 0) != sizeof *words)
        return error_from_errno("cannot get a random number");
    return write_at(file, words, sizeof words, 0);
}

void gate_file_set_open(int file, const struct sampling *sampling, bool is_open)
{
    uint64_t smallest = smallest_size(sampling, is_open);
    /* The page exists, so this cannot fail. */
    error_free(write_at(file, &smallest, sizeof smallest, SETTING_SMALLEST));
}

uint64_t gate_file_setting(int file, unsigned offset)
{
    uint64_t value;
    return pread(file, &value, sizeof value, offset) == sizeof value ? value : 0;
}

bool gate_file_has_owner(int file, const char *owner)
{
    char found[GATE_OWNER_SIZE] = "";
    ssize_t size = pread(file, found, sizeof found - 1, SETTING_OWNER);
    return size <= 0 || !*found || strcmp(found, owner) == 0;
}
