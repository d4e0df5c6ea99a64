"""usage: perf script --show-mmap-events -F ip,dso | corpus_outlines.py OWN_FOLDER OUTPUT

Makes a folder for --symfs, with which a trace is judged alike on every machine. Programs under
OWN_FOLDER are copied whole. Every other file becomes an outline: a sparse file that has only the
build id and, for each frame of the trace, its function's name and start and the call instruction.
An outline also has a stub of DWARF, so that no debug file is looked for."""

import bisect
import re
import shutil
import struct
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

HEADER = struct.Struct("<32xQQ6xHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
PT_LOAD, PT_NOTE, PT_GNU_EH_FRAME = 1, 4, 0x6474e550
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM = 1, 2, 3, 7, 8, 11
SHF_ALLOC = 2
FUNCTION_TYPES = 2, 10
LONGEST_CALL = 7
Piece = tuple[int, bytes]  # an offset in the file, and what lies there


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    size: int
    memory_size: int
    alignment: int


class Section(NamedTuple):
    name: int = 0
    type: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 0
    entry_size: int = 0


class Elf:
    def __init__(self, path: str) -> None:
        self.bytes = Path(path).read_bytes()
        segments_at, sections_at, _, segments, _, sections, _ = HEADER.unpack_from(self.bytes)
        self.headers_end = segments_at + segments * SEGMENT.size
        self.segments = [Segment(*row) for row in
                         SEGMENT.iter_unpack(self.bytes[segments_at:self.headers_end])]
        self.sections = [Section(*row) for row in
                         SECTION.iter_unpack(self.cut(sections_at, sections * SECTION.size))]

    def cut(self, offset: int, size: int) -> bytes:
        return self.bytes[offset:offset + size]

    def addresses_of(self, offsets: Iterable[int]) -> list[int]:
        return sorted(offset - part.offset + part.address
                      for offset in offsets for part in self.segments
                      if part.type == PT_LOAD and 0 <= offset - part.offset < part.size)

    def functions(self) -> Iterator[tuple[bytes, int, int, int]]:
        """The name, the type and binding, the start and the size of each."""
        tables = {section.type: section for section in self.sections}
        table = tables.get(SHT_SYMTAB) or tables[SHT_DYNSYM]
        for name, info, _, _, start, size in SYMBOL.iter_unpack(self.cut(table.offset, table.size)):
            if info & 15 in FUNCTION_TYPES:
                at = self.sections[table.link].offset + name
                yield self.bytes[at:self.bytes.index(0, at) + 1], info, start, size


def function_starts(elf: Elf, table: Segment, addresses: list[int]) -> Piece:
    """.eh_frame_hdr, with only the functions that hold these addresses."""
    entries = list(struct.iter_unpack("<ii", elf.cut(table.offset + 12, table.size - 12)))
    starts = [table.address + start for start, _ in entries]
    used = sorted({max(bisect.bisect(starts, address) - 1, 0) for address in addresses})
    kept = b"".join(struct.pack("<ii", *entries[index]) for index in used)
    return table.offset, elf.cut(table.offset, 8) + struct.pack("<I", len(used)) + kept


def symbol_table(elf: Elf, addresses: list[int]) -> tuple[bytes, bytes]:
    """The symbols that hold these addresses, all in section 1, and their names."""
    symbols, names = bytes(SYMBOL.size), b"\0"
    for name, info, start, size in elf.functions():
        if bisect.bisect_left(addresses, start) < bisect.bisect_left(addresses, start + size):
            symbols += SYMBOL.pack(len(names), info, 0, 1, start, size)
            names += name
    return symbols, names


def new_sections(elf: Elf, addresses: list[int]) -> Iterator[Piece]:
    """They follow the file's old end."""
    symbols, names = symbol_table(elf, addresses)
    titles = b"\0.text\0.symtab\0.strtab\0.debug_info\0.note\0.shstrtab\0"
    notes = b"".join(elf.cut(part.offset, part.size) for part in elf.segments
                     if part.type == PT_NOTE and part.alignment == 4)
    contents = [(b".text", b"", Section(type=SHT_NOBITS, flags=SHF_ALLOC)),
                (b".symtab", symbols, Section(type=SHT_SYMTAB, link=3, info=1,
                                              entry_size=SYMBOL.size)),
                (b".strtab", names, Section(type=SHT_STRTAB)),
                (b".debug_info", b"", Section(type=SHT_PROGBITS)),
                (b".note", notes, Section(type=SHT_NOTE, alignment=4)),
                (b".shstrtab", titles, Section(type=SHT_STRTAB))]
    table, at = SECTION.pack(*Section()), (len(elf.bytes) + 7) & -8
    for title, content, section in contents:
        table += SECTION.pack(*section._replace(name=titles.index(title), offset=at,
                                                size=len(content)))
        yield at, content
        at += (len(content) + 7) & -8
    yield at, table
    yield 40, struct.pack("<Q", at)  # e_shoff
    yield 60, struct.pack("<HH", len(contents) + 1, len(contents))  # e_shnum and e_shstrndx


def outline(elf: Elf, returns: set[int]) -> Iterator[Piece]:
    addresses = elf.addresses_of(offset - 1 for offset in returns)
    yield 0, elf.cut(0, elf.headers_end)
    for segment in elf.segments:
        if segment.type == PT_NOTE:
            yield segment.offset, elf.cut(segment.offset, segment.size)
        elif segment.type == PT_GNU_EH_FRAME:
            yield function_starts(elf, segment, addresses)
    for offset in returns:
        if LONGEST_CALL <= offset <= len(elf.bytes):
            yield offset - LONGEST_CALL, elf.cut(offset - LONGEST_CALL, LONGEST_CALL)
    yield from new_sections(elf, addresses)


def read_returns(lines: Iterable[str]) -> dict[str, set[int]]:
    """For each file that is mapped as code, the offsets to which its frames return."""
    returns: dict[str, set[int]] = defaultdict(set)
    for line in set(lines):
        if mapping := re.search(r"PERF_RECORD_MMAP2 .*>\]: \S+ (/.*)", line):
            returns.setdefault(mapping[1], set())
        elif frame := re.match(r"\t *([0-9a-f]+) .*\((/.*)\)$", line):
            returns[frame[2]].add(int(frame[1], 16))
    return returns


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    own_folder, output = sys.argv[1:]
    for path, returns in read_returns(sys.stdin).items():
        if path.startswith("/memfd:"):  # the sampler's own code
            continue
        copy = Path(output + path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if Path(path).is_relative_to(own_folder):
            shutil.copyfile(path, copy)
            continue
        with copy.open("wb") as file:
            # A perf map stays empty, so that another process's with the same id is not read.
            for offset, piece in [] if copy.suffix == ".map" else outline(Elf(path), returns):
                file.seek(offset)
                file.write(piece)


if __name__ == "__main__":
    main()
