#include "scan/heap/jemalloc.h"

#include "process/image/reader.h"

#define BOOK_ALIGNMENT (2 * MIB)
#define RECORD_ALIGNMENT 64

struct record {
    uint64_t bits, address, size;
};

/* The records are in mappings that have nothing of the program's. Each begins with its size, and a
 * record of the part of it that is still unused. */
struct book {
    uint64_t size, next;
    struct record unused;
};

/* Where the used part ends; 0 if no book is there. */
static uint64_t end_of_book(const struct process_image *image, uint64_t start)
{
    struct book book;
    image_read(image, start, &book, sizeof book);
    const uint64_t used = book.unused.address - start;
    return book.size > 0 && (book.size | book.next) % BOOK_ALIGNMENT == 0 && used >= sizeof book &&
                   used <= book.size && used + book.unused.size == book.size
               ? book.unused.address
               : 0;
}

static void claim_records(const struct process_image *image, uint64_t start, uint64_t end,
                          range_array *claimed)
{
    struct word_reader reader = {.image = image};
    FOR_EACH_STRETCH(part, image, start, end)
        for (uint64_t at =
                 align_up(part.start, RECORD_ALIGNMENT) + offsetof(struct record, address);
             at < part.end; at += RECORD_ALIGNMENT)
            if (read_word(&reader, at))
                ARRAY_PUSH(claimed, (struct address_range){at, at + WORD_SIZE});
}

void claim_jemalloc_records(const struct process_image *image, struct heap_layout *layout)
{
    uint64_t passed = 0;
    FOR_EACH_STRETCH(part, image, 0, UINT64_MAX) {
        for (uint64_t at = align_up(part.start, BOOK_ALIGNMENT); part.start <= at && at < part.end;
             at += BOOK_ALIGNMENT) {
            const uint64_t end = at < passed ? 0 : end_of_book(image, at);
            claim_records(image, at, end, &layout->claimed);
            passed = MAX(passed, end);
        }
    }
}
