/* A process at one instant, as a plain value: what matters of its memory, its threads, and the
 * pointers that only the kernel holds for it. live/ makes one from a running process and core/ from
 * a core file, and nothing that reads it need know which. Any number of threads may read it.
 *
 * It covers what the process itself wrote, whatever the permissions are by now. What is only mapped
 * from a file, such as code, may be left out: it cannot point into the heap. Of those pages it has
 * the words that filter.h keeps, and all others read as zeros.
 *
 * All of it is untrusted, names included, and the words may be secrets. */
#pragma once

#include "arch/table.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/units.h"
#include "process/charge.h"
#include "process/image/packed.h"
#include "process/image/ranges.h"
#include "process/image/snapshot.h"

typedef ARRAY(uint64_t) word_array;

/* What a region holds outside its extents. */
enum region_rest {
    REST_ZEROS,   /* it was never touched */
    REST_IN_FILE, /* what the file or the shared memory holds; see `file` */
    REST_DEVICE,  /* a device's or the kernel's, where even reading may act */
    REST_MISSING, /* unknown, and it may hold pointers: a warning says why */
};

/* A mapped file. modules_intern takes its first three members. */
struct image_file {
    char *path;               /* as the process saw it, perhaps with " (deleted)" */
    struct build_id build_id; /* of size 0 if unknown */
    uint64_t inode;           /* 0 if unknown */
    int descriptor; /* of the very ELF file, even if replaced or in a container; else -1 */
};

struct image_region {
    uint64_t start, end;
    bool is_readable, is_writable, is_executable;
    bool is_shared;                /* a core does not tell, and has false */
    const struct image_file *file; /* NULL if anonymous */
    uint64_t file_offset;
    char *label; /* "[heap]", "[stack]", "[vdso]" and so on, else ""; a core has no "[heap]" */
    uint64_t resident; /* in bytes; for a core, the size of the extents */

    bool is_unforked;       /* a fork lacks it, or goes on seeing it change */
    uint64_t source_offset; /* where it starts in the image's source */

    /* The pages that were read: sorted, disjoint and not adjacent. Look for pointers only there,
     * since a region may be terabytes of nothing. */
    range_array extents;
    enum region_rest rest;
};

struct image_thread {
    int32_t tid;
    char *name; /* a core has only the process's */
    uint64_t stack_pointer, frame_pointer, instruction_pointer, link_register, thread_pointer;
    uint64_t system_call; /* the one that it is in or just back from, or else UINT64_MAX */
    word_array registers; /* the words of the general and vector registers, save zeros */
};

/* A value that the process left with the kernel and can get back, so perhaps its only pointer. */
struct kernel_word {
    uint64_t value;
    const char *keeper; /* a constant, such as "epoll" or "timer" */
};

#define ANY_NUMBER UINT64_C(0xffffffff)

/* Values that the process has, but that cannot be read. Each may be the only pointer to a block. */
struct unread_words {
    uint64_t count;    /* at most */
    const char *cause; /* a constant */
};

/* An allocator that was recognized before the words were read, so that its records could be kept.
 */
struct sighting {
    uint32_t allocator, variant;    /* for whoever recognized it */
    struct address_range variables; /* all of whose words are kept */
    uint64_t places[3];             /* for whoever recognized it */
};

typedef ARRAY(struct sighting) sighting_array;

struct process_image {
    const struct arch *arch;
    uint64_t page_size;
    int32_t pid;
    char *name;
    enum snapshot_way snapshot;
    uint64_t rss;         /* the sum of the regions' `resident` */
    struct charge charge; /* all zeros for a core */
    uint64_t family;      /* equal after a fork, and new after an exec; 0 for a core */
    nanoseconds time;     /* by base/io/clock.h, while it was held; 0 for a core */
    double date;          /* the same in seconds since 1970; of a core, when it was last written */
    nanoseconds pause;    /* how long it was held */
    uint64_t program_entry; /* an address in the main program; 0 if unknown */
    uint64_t loader_base;   /* where ld.so is; 0 in a static program */

    ARRAY(struct image_region) regions; /* sorted and disjoint */
    ARRAY(struct image_file *) files;
    ARRAY(struct image_thread) threads; /* at least one */
    ARRAY(struct kernel_word) kernel_words;
    ARRAY(struct unread_words) unread_words;
    bool has_signal_stacks; /* among the kernel's words, if its threads have any */

    /* Memory or registers are missing, so a block that nothing points to is not proven lost. */
    bool is_partial;
    struct warnings warnings;

    sighting_array sightings;
    part_array parts; /* sorted; they cover the extents */
    bool is_whole;    /* they have every word */
    bool is_unread; /* there was no room for them, so each page comes from the source when wanted */
    int source;     /* the process's memory as it is now, or the core; valid if above 0 */
    uint64_t address_mask; /* takes a tag off a pointer */
    uint64_t jump_guard;   /* see sieve.h; 0 if unknown */
    struct string_set file_keys;
};

/* All zeros is an empty image. */
void image_deinit(struct process_image *image);

/* For those who make an image. */

/* The one entry for that file. */
struct image_file *image_intern_file(struct process_image *image, const char *path, uint64_t inode);
void image_drop_threads(struct process_image *image);
/* These two pass over 0. */
void image_add_kernel_word(struct process_image *image, uint64_t value, const char *keeper);
void image_add_unread_words(struct process_image *image, uint64_t count, const char *cause);
enum memory_class region_class(const struct image_region *region);
bool region_may_be_bss(const struct process_image *image, const struct image_region *region);
/* Takes one of the sets in the processor's `thread_state`, and ignores any other. */
void thread_add_registers(struct image_thread *thread, const struct arch *arch, unsigned note,
                          struct cursor set);
/* Forgets its `system_call` if that is a mere register's value. `code` is the four bytes on either
 * side of its instruction pointer. */
void thread_check_system_call(struct image_thread *thread, const struct arch *arch, uint64_t code);
/* 0 if the auxiliary vector has no such entry. */
uint64_t auxv_value(struct cursor auxv, uint64_t wanted);
/* Takes `program_entry`, `loader_base` and `page_size` from the auxiliary vector. */
void image_take_auxv(struct process_image *image, struct cursor auxv);
void image_drop_regions(struct process_image *image);
void image_drop_parts(struct process_image *image);
/* Takes the descriptor over, in place of any earlier one. */
void image_take_source(struct process_image *image, int descriptor);

/* Saves memory where it has the same words at the same address as the other. */
void image_share_parts(struct process_image *image, const struct process_image *other);
/* Frees the parts that lie within that range, unless they are lasting. Their words become unknown.
 */
void image_release_parts(struct process_image *image, uint64_t start, uint64_t end);
/* How much memory that could free in all. */
uint64_t image_releasable_bytes(const struct process_image *image);

/* For those who read one; reader.h has more. */

/* Where its regions are. The caller frees them. */
range_array image_mappings(const struct process_image *image);
/* NULL if the address is not mapped. */
const struct image_region *image_region_at(const struct process_image *image, uint64_t address);

/* Asks the source itself, which may have changed since. It fails for what is not within one region,
 * or may be a device's. */
bool image_read_source(const struct process_image *image, uint64_t address, void *into,
                       size_t size);

static inline bool image_is_core(const struct process_image *image)
{
    return image->snapshot == SNAPSHOT_CORE;
}
