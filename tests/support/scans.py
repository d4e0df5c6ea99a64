"""Writes the scan of a made-up recording, in version 1 of what `record --scan` stores."""
import collections
import itertools

from support.perfdata import padded, record, words

LOST = None
# The blocks of one kind: the addresses of those that the trace knows, and how many are older.
Blocks = collections.namedtuple("Blocks", "size holder traced older type", defaults=((), 0, None))


def numbers(*values):
    data = bytearray()
    for value in values:
        while value >= 128:
            data.append(value & 127 | 128)
            value >>= 7
        data.append(value)
    return bytes(data)


def text(value):
    return value.encode() + b"\0"


def optional(value):
    return b"\0" if value is None else b"\1" + text(value)


def table(rows):
    rows = list(rows)
    return numbers(len(rows)) + b"".join(rows)


def amount(kinds):
    counts = [(len(kind.traced) + kind.older, kind.size) for kind in kinds]
    return numbers(sum(count for count, _ in counts), sum(count * size for count, size in counts))


def framed(body, version=1):
    return numbers(len(body) + 1, version) + body


def failure(pid, reason):
    return framed(numbers(pid) + optional(reason))


BEFORE, LATER = 2, 3  # the moments of a hunt's own scans


def scan(pid, time, kinds, at_exit=False, traced_only=False, moment=0, age=0):
    """Each kind is a group of its own, and a loss of its own if it is lost."""
    lost = [kind for kind in kinds if kind.holder is LOST]
    holders = list(dict.fromkeys(kind.holder for kind in kinds if kind not in lost))

    def group(kind):
        return (numbers(kind.size) + optional(kind.type) + numbers(bool(kind.type)) + amount([kind])
                + amount([kind] if kind in lost else [])
                + numbers(2**32 - 1 if kind in lost else holders.index(kind.holder)))

    def holder(name):
        return (numbers(2 if name.startswith("thread ") else 0) + text(name)
                + optional("/bin/app") + optional(None)
                + numbers(8 * holders.index(name), 8)
                + amount(kind for kind in kinds if kind.holder == name) + numbers(0))

    def loss(kind):
        step = optional(None) + numbers(kinds.index(kind), kind.size, kind.size) + amount([kind])
        return numbers(0, 1) + amount([kind]) + table([step + numbers(0, 0)]) + table([])

    def owner(kind):
        return lost.index(kind) if kind in lost else holders.index(kind.holder)

    in_use = sum((len(kind.traced) + kind.older) * kind.size for kind in kinds)
    fates = sorted((address, index) for index, kind in enumerate(kinds) for address in kind.traced)
    of_trace = [
        table(numbers(kind in lost, index, owner(kind), kind.older)
              for index, kind in enumerate(kinds)),
        table(numbers(address - before, index) for (before, _), (address, index)
              in zip(itertools.chain([(0, 0)], fates), fates))]
    return framed(b"".join([
        numbers(pid), optional(None), numbers(time, moment or at_exit), optional("app"),
        optional("glibc"), numbers(traced_only, False, 1000000, in_use, in_use, 0, 0, 0, 0),
        amount(kinds),
        amount(lost), numbers(0, 0, 1), table(map(group, kinds)), table(map(holder, holders)),
        table(map(loss, lost)), table([]), *([numbers(age)] if moment else of_trace)]))


def records(data, piece=3000):
    pieces = (data[at:at + piece] for at in range(0, len(data), piece))
    return [record(78, padded(b"LEAKSCAN" + words(100, len(part)) + part)) for part in pieces]
