/* A module's .eh_frame, searched by the sorted table in .eh_frame_hdr.
 *
 * libdw overlooks that table where its section comes second, as gold and mold place it, and then
 * parses every entry: 100,000 in libLLVM. It does find the table in a file without sections, so it
 * is shown a private view of the file whose header says that there are none. */
#pragma once

#include <elfutils/libdw.h>

/* All zeros is none. */
struct eh_frame {
    Dwarf_CFI *cfi; /* in the file's own addresses */
    Elf *view;
    void *image;
    size_t size;
    GElf_Phdr table; /* its segment */
};

void eh_frame_init(struct eh_frame *eh_frame, int descriptor);
void eh_frame_deinit(struct eh_frame *eh_frame);

/* Where the function around the address begins, which tells functions apart in a stripped file.
 * The address itself if the table does not say. */
uint64_t eh_frame_function_start(const struct eh_frame *eh_frame, uint64_t address);

/* The rules that hold at an address, for the caller to free; NULL if there are none or no `cfi`. */
Dwarf_Frame *cfi_find_row(Dwarf_CFI *cfi, uint64_t address);
