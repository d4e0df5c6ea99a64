"""Writes perf.data for made-up histories, following perf_event_open(2) and perf's own
description of the file (perf.data-file-format.txt)."""
import struct

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW = (1 << n for n in range(11))
BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = 1 << 11, 1 << 12, 1 << 13, 1 << 16
USUAL = IP | TID | TIME | CALLCHAIN | ID | CPU | PERIOD | RAW

FREQUENCY, SAMPLE_ID_ALL, WRITE_BACKWARD = 1 << 10, 1 << 18, 1 << 27
USER_CONTEXT = 2**64 - 512
CODE = 0x400000

EVENTS = {
    "malloc": ["__probe_ip", "bytes"],
    "malloc_ret": ["__probe_func", "__probe_ret_ip", "arg1"],
    "free": ["__probe_ip", "mem"],
}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, body=b"", misc=2):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def zstd_start(window_log=17):
    return b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3])


def zstd_block(data, last=False, repeat=None):
    """Stored as it is, or as one byte repeated: no library is needed for either."""
    size, kind = (len(data), 0) if repeat is None else (repeat, 1)
    return (size << 3 | kind << 1 | last).to_bytes(3, "little") + data


def zstd(data):
    blocks = (zstd_block(data[at:at + 1000]) for at in range(0, len(data), 1000))
    return zstd_start() + b"".join(blocks) + zstd_block(b"", last=True)


def compressed(records, kind=81, piece=100):
    """As `perf record -z` does it: one unending stream, cut without regard to the records."""
    data, result = b"".join(records), []
    for at in range(0, len(data), piece):
        packed = (zstd_start() if at == 0 else b"") + zstd_block(data[at:at + piece])
        result.append(record(kind, packed if kind == 81 else padded(words(len(packed)) + packed)))
    return result


def event_format(number, name, fields):
    lines = [f"name: {name}", f"ID: {number}", "format:"]
    common = [("unsigned short", "type", 0, 2), ("unsigned char", "flags", 2, 1),
              ("unsigned char", "preempt_count", 3, 1), ("int", "pid", 4, 4)]
    lines += [f"\tfield:{kind} common_{field};\toffset:{offset};\tsize:{size};\tsigned:0;"
              for kind, field, offset, size in common] + [""]
    lines += [f"\tfield:u64 {field};\toffset:{8 + 8 * index};\tsize:8;\tsigned:0;"
              for index, field in enumerate(fields)]
    return "\n".join(lines + ["", 'print fmt: "(%lx)", REC->__probe_ip', ""]).encode()


class PerfData:
    """The methods return records, which the caller arranges and passes to file() or pipe()."""

    def __init__(self, sample_type=USUAL, attr_size=128, flags=0, period=1, first_id=100,
                 events=None):
        self.sample_type, self.attr_size, self.period = sample_type, attr_size, period
        self.flags = flags | SAMPLE_ID_ALL
        self.events = events or EVENTS
        self.ids = {name: first_id + index for index, name in enumerate(self.events)}
        self.pid = 700

    def chosen(self, *parts):
        return b"".join(data for bit, data in parts if self.sample_type & bit)

    def task(self, tid=None):
        return struct.pack("<ii", self.pid, tid or self.pid)

    def sample(self, name, time, value, tid=None, chain=(CODE + 0x1234,), stack=b""):
        identity = words(self.ids[name])
        raw = bytes(8) + words(*[CODE] * (len(self.events[name]) - 1), value) + bytes(4)
        snapshot = words(len(stack)) + (stack + words(len(stack)) if stack else b"")
        return record(9, self.chosen(
            (IDENTIFIER, identity), (IP, words(chain[0])), (TID, self.task(tid)),
            (TIME, words(time)), (ADDR, words(1)), (ID, identity), (STREAM_ID, words(2)),
            (CPU, words(3)), (PERIOD, words(1)), (READ, words(4)),
            (CALLCHAIN, words(len(chain) + 1, USER_CONTEXT, *chain)),
            (RAW, struct.pack("<I", len(raw)) + raw), (BRANCH_STACK, words(1, 5, 6, 7)),
            (REGS_USER, words(2, 0x7000, chain[0])), (STACK_USER, snapshot)))

    def malloc(self, time, size, address, **options):
        return [self.sample("malloc", time, size, **options),
                self.sample("malloc_ret", time + 1, address, **options)]

    def free(self, time, address, **options):
        return [self.sample("free", time, address, **options)]

    def sideband(self, kind, time, body, misc=2, event=None):
        identity = words(self.ids[event or next(iter(self.events))])
        return record(kind, padded(body) + self.chosen(
            (TID, self.task()), (TIME, words(time)), (ID, identity), (STREAM_ID, words(2)),
            (CPU, words(3)), (IDENTIFIER, identity)), misc)

    def mapping(self, time, path):
        body = self.task() + words(CODE, 0x100000, 0, 0, 0, 0) + struct.pack("<II", 5, 2)
        return self.sideband(10, time, body + str(path).encode() + b"\0")

    def comm(self, time, name, is_exec=False):
        return self.sideband(3, time, self.task() + name.encode() + b"\0", is_exec << 13)

    def fork(self, time, child):
        return self.sideband(7, time, struct.pack("<iiiiQ", child, self.pid, child, self.pid, time))

    def exit(self, time):
        return self.sideband(4, time, struct.pack("<iiiiQ", self.pid, 1, self.pid, 1, time))

    def lost(self, time, count):
        return self.sideband(2, time, words(self.ids["free"], count))

    def lost_samples(self, event, count, misc=0):
        return self.sideband(13, 0, words(count), misc, event)

    def attr(self, name):
        attr = struct.pack("<II", 2, self.attr_size) + words(
            self.ids[name], self.period, self.sample_type, 0, self.flags, 0, 0, 0, 0, 0x180)
        return attr.ljust(self.attr_size, b"\0")[:self.attr_size]

    def tracing_data(self):
        texts = [event_format(self.ids[name], name, fields) for name, fields in self.events.items()]
        return padded(
            b"\027\010\104tracing0.6\0\0\x08" + struct.pack("<I", 4096)
            + b"header_page\0" + words(0) + b"header_event\0" + words(0)
            + struct.pack("<II", 0, 1) + b"probe_libc\0" + struct.pack("<I", len(texts))
            + b"".join(words(len(text)) + text for text in texts) + bytes(16))

    def pipe(self, records):
        attrs = [record(64, self.attr(name) + words(self.ids[name])) for name in self.events]
        formats = self.tracing_data()
        return b"".join([b"PERFILE2", words(16), *attrs,
                         record(66, words(len(formats))), formats, *records])

    def file(self, records, features=None):
        features = sorted({1: self.tracing_data(), **(features or {})}.items())
        ids, data = words(*self.ids.values()), b"".join(records)
        attrs = b"".join(self.attr(name) + words(104 + 8 * index, 8)
                         for index, name in enumerate(self.events))
        data_at = 104 + len(ids) + len(attrs)
        table, at = b"", data_at + len(data) + 16 * len(features)
        for _, content in features:
            table += words(at, len(content))
            at += len(content)
        header = words(104, self.attr_size + 16, 104 + len(ids), len(attrs), data_at, len(data),
                       0, 0, sum(1 << number for number, _ in features), 0, 0, 0)
        return b"".join([b"PERFILE2", header, ids, attrs, data, table,
                         *(content for _, content in features)])

    def directory(self, path, rings):
        """As `perf record --threads` does it; `rings` holds each CPU's records."""
        path.mkdir()
        (path / "data").write_bytes(self.file([self.comm(0, "app")], {24: words(1)}))
        for index, records in enumerate(rings):
            (path / f"data.{index}").write_bytes(b"".join(records))
        return path
