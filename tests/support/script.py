"""Writes `perf script` text for made-up allocation histories."""
import zlib


class Script:
    """Set `time`, `pid` and `tid` between calls as needed; str() gives the text."""

    def __init__(self, comm="app", pid=700):
        self.comm, self.pid, self.tid = comm, pid, pid
        self.time = 0.0
        self.lines = []
        self.next_address = 0x560000001000

    def line(self, rest):
        self.lines.append(f"{self.comm} {self.pid}/{self.tid} [000] {1000 + self.time:.6f}: {rest}")

    def event(self, name, fields="", stack=(), is_return=False):
        place = "7f0000001000" + (" <- 550000002000" if is_return else "")
        self.line(f"probe_libc:{name}: ({place}) {fields}")
        for function in stack:
            offset = zlib.crc32(function.encode(errors="surrogateescape")) % 0xFFFFF + 0x1000
            self.lines.append(f"\t{offset:16x} {function}+0x10 (/usr/bin/{self.comm})")
        self.lines.append("")

    def returned(self, function, address, stack):
        if address is None:
            self.next_address += 0x100000
            address = self.next_address
        self.event(f"{function}_ret", f"arg1={address:#x}", stack, is_return=True)
        return address

    def malloc(self, size, stack=("main",), address=None):
        self.event("malloc", f"bytes={size:#x}")
        return self.returned("malloc", address, stack)

    def realloc(self, old, size, stack=("main",), address=None):
        self.event("realloc", f"oldmem={old:#x} bytes={size:#x}")
        return self.returned("realloc", address, stack)

    def free(self, address, stack=()):
        self.event("free", f"mem={address:#x}", stack)

    def mark(self):
        self.event("perfleak__mark__cycle")

    def rss(self, size):
        self.event("perfleak__rss__process", f"size={size}")

    def lost(self, count):
        self.line(f"PERF_RECORD_LOST lost {count}")

    def fork(self, pid, tid):
        self.line(f"PERF_RECORD_FORK({pid}:{tid}):({self.pid}:{self.tid})")

    def exec(self):
        self.line(f"PERF_RECORD_COMM exec: {self.comm}:{self.pid}/{self.tid}")

    def exit(self):
        self.line(f"PERF_RECORD_EXIT({self.pid}:{self.tid}):(1:1)")

    def __str__(self):
        return "\n".join(self.lines) + "\n"
