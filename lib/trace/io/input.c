#include "trace/io/input.h"

#include "base/io/file.h"
#include "trace/io/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough that what the kernel copied is still in the cache when it is parsed. */
enum {
    READ_SIZE = 128 * 1024
};

static size_t read_stored(struct byte_input *input, unsigned char *into, size_t room)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(input->descriptor, into, room));
    if (got < 0)
        input->error = error_from_errno("cannot read it");
    struct progress *progress = input->progress;
    progress->done += (uint64_t)MAX(got, 0);
    if (progress->report)
        progress->report(progress->done, progress->total);
    return (size_t)MAX(got, 0);
}

void input_init(struct byte_input *input, int descriptor, struct progress *progress)
{
    struct stat status;
    bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    *input = (struct byte_input){
        .buffer = must_alloc(READ_SIZE, 1),
        .capacity = READ_SIZE,
        .read = read_stored,
        .descriptor = descriptor,
        .progress = progress,
        .file_start = regular ? lseek(descriptor, 0, SEEK_CUR) : -1,
        .file_size = regular ? (uint64_t)status.st_size : 0,
    };
    input->at = input->end = input->buffer;
}

static struct error *adopt(struct byte_input *input, int descriptor, struct progress *progress)
{
    if (descriptor < 0 && errno == EACCES)
        return error_new("permission denied; a recording belongs to the user who made it, so use "
                         "sudo or chown it");
    if (descriptor < 0)
        return error_from_errno("cannot open it");
    input_init(input, descriptor, progress);
    return NULL;
}

struct error *input_open(struct byte_input *input, const char *path, int stream,
                         struct progress *progress)
{
    return adopt(input,
                 strcmp(path, "-") == 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0)
                                        : open(path, O_RDONLY | O_CLOEXEC),
                 progress);
}

struct error *input_open_member(struct byte_input *input, const char *path,
                                struct progress *progress)
{
    int descriptor = open_regular_file(path);
    if (descriptor < 0 && errno == EINVAL)
        return error_new("it is not a regular file");
    TRY(adopt(input, descriptor, progress));
    progress->total += input->file_size;
    return NULL;
}

void input_close(struct byte_input *input) /* NOLINT(misc-no-recursion): the layers are few */
{
    close_pointee(&input->descriptor);
    if (input->encoded)
        input_close(input->encoded);
    free(input->encoded);
    codec_destroy(input->codec);
    free(input->damage);
    free(input->buffer);
    error_free(input->error);
    *input = (struct byte_input){.descriptor = -1};
}

struct error *input_take_error(struct byte_input *input)
{
    struct error *error = input->error;
    input->error = NULL;
    return error;
}

size_t input_refill(struct byte_input *input, size_t wanted)
{
    size_t size = (size_t)(input->end - input->at);
    if (!input->exhausted && input->at != input->buffer)
        input->at = memmove(input->buffer, input->at, size);
    while (!input->exhausted && size < wanted) {
        input->at = input->buffer =
            array_reserve(input->buffer, &input->capacity, size + READ_SIZE, 1);
        size_t got = input->read(input, input->at + size, READ_SIZE);
        input->exhausted = got == 0;
        input->end_offset += got;
        size += got;
    }
    input->end = input->at + size;
    return size;
}

bool input_skip(struct byte_input *input, uint64_t size)
{
    while (size > 0) {
        size_t available = input_fill(input, 1);
        if (available == 0)
            return false;
        size_t step = MIN(available, size);
        input->at += step;
        size -= step;
    }
    return true;
}

static bool copy_rest(struct byte_input *input, int to)
{
    for (size_t size; (size = input_fill(input, 1)) > 0; input->at += size)
        if (write_fully(to, input->at, size) < size)
            return false;
    return lseek(to, 0, SEEK_SET) == 0;
}

struct error *input_make_seekable(struct byte_input *input)
{
    if (input->file_start >= 0)
        return NULL;

    const char *folder = getenv("TMPDIR") ?: "/tmp";
    AUTO_FREE char *path = must_format("%s/perf-leak.XXXXXX", folder);
    int spool = mkostemp(path, O_CLOEXEC);
    if (spool < 0 || unlink(path) != 0 || !copy_rest(input, spool)) {
        struct error *error =
            error_from_errno("this form of perf.data keeps its event names at the end, and it "
                             "cannot be copied to %s (set TMPDIR, or name an uncompressed file)",
                             folder);
        close_pointee(&spool);
        return error;
    }
    struct byte_input copy;
    input_init(&copy, spool, input->progress);
    copy.progress->total += copy.progress->total > 0 ? copy.file_size : 0;
    copy.damage = input->damage;
    input->damage = NULL;
    struct error *error = input_take_error(input);
    input_close(input);
    *input = copy;
    return error;
}

bool input_holds(const struct byte_input *input, uint64_t offset, uint64_t size)
{
    uint64_t length = input->file_size - MIN((uint64_t)input->file_start, input->file_size);
    return offset <= length && size <= length - offset;
}

size_t input_copy_at(const struct byte_input *input, uint64_t offset, void *into, size_t size)
{
    ssize_t got =
        pread(input->descriptor, into, size, (off_t)((uint64_t)input->file_start + offset));
    return (size_t)MAX(got, 0);
}

bool input_can_reread(const struct byte_input *input, const void *buffered, uint64_t *offset)
{
    uintptr_t back = (uintptr_t)input->end - (uintptr_t)buffered;
    *offset = input->end_offset - back;
    return input->file_start >= 0 && back <= (uintptr_t)(input->end - input->buffer);
}
