"""holders.py [off]: keeps COUNT objects of a class of their own in each way that Python has, and
prints how many of each class the collector knows. With `off` it turns the collector off."""
import asyncio
import collections
import ctypes
import functools
import gc
import logging
import os
import queue
import sys
import threading
import weakref

COUNT = 2000
SECOND_MEMBER = object.__basicsize__ + 8


def many(name):
    def fill(self, number):
        self.number = number
        self.payload = bytes(300) + b"%d" % number

    kind = type(name, (), {"__init__": fill})
    CLASSES.append(kind)
    return [kind(number) for number in range(COUNT)]


CLASSES, DECOYS = [], []
SESSIONS = {f"secret-{number}": visit for number, visit in enumerate(many("InGlobal"))}
größe = many("Größe")
BACKLOG = collections.deque(many("InDeque"))
JOBS = queue.Queue()
JOBS.queue.extend(many("InQueue"))
IDS, BY_ID = set(), {}
WEAKLY = weakref.WeakSet(SESSIONS.values())


class Registry:
    everything = set(many("InClass"))


class Slotted:
    __slots__ = "label", "child"


class Server:
    def __init__(self):
        self.name = "server"
        self.clients = many("InAttribute")


server = Server()
setattr(server, "secret" + str(COUNT), many("UnderData"))
setattr(Registry, "secret" + str(COUNT + 1), [[]])
globals()["secret" + str(COUNT + 2)] = [[]]
SLOTTED = [Slotted() for _ in range(COUNT)]
for slotted, child in zip(SLOTTED, many("InSlot")):
    slotted.child = child
del slotted, child


def make_recorder():
    seen = []

    def record(items):
        seen.extend(items)

    return record


def remember(items=(), memory=[]):
    memory.extend(items)


@functools.lru_cache(maxsize=None)
def look_up(item):
    return None


def fail(argument):
    raise ValueError


def catch(item):
    try:
        fail(item)
    except ValueError as error:
        item = None
        return error


class Handler(logging.Handler):
    pass


record = make_recorder()
record(many("InClosure"))
remember(many("InDefault"))
collections.deque(map(look_up, many("InCache")), maxlen=0)
ERRORS = list(map(catch, many("InTraceback")))
log = logging.getLogger("app")
log.handlers.extend(Handler() for _ in range(COUNT))


def work(started):
    batch = many("InThread")
    IDS.update(map(id, batch))
    BY_ID.update(dict.fromkeys(IDS))
    started.set()
    threading.Event().wait()
    return batch


async def serve():
    pending = many("InCoroutine")
    await asyncio.Event().wait()
    return pending


def drop_cycles():
    items = many("InCycle")
    for item in items:
        item.number = item
    items.append(items)
    # As if by chance, some bytes have the address of its array. A dict's version and the digits
    # of a number have its own.
    DECOYS.append(ctypes.string_at(id(items) + SECOND_MEMBER, 8))
    for decoy in {}, type("Flags", (int,), {})(1):
        DECOYS.append(decoy)
        ctypes.c_size_t.from_address(id(decoy) + SECOND_MEMBER).value = id(items)
    for _ in range(20):  # the cache of attributes has the address of each one's value
        type("Passing", (), {"value": CLASSES[-1](0)}).value


async def main():
    task = asyncio.ensure_future(serve())
    await asyncio.sleep(0)
    started = threading.Event()
    threading.Thread(target=work, args=(started,), daemon=True).start()
    started.wait()
    gc.collect()
    gc.disable() if sys.argv[1:] == ["off"] else gc.set_threshold(10**9)
    drop_cycles()
    counts = collections.Counter(map(type, gc.get_objects()))
    books = "".join(f"{kind.__name__} {counts[kind]}\n"
                    for kind in [*CLASSES, Slotted, Handler, Server, ValueError, type(main)])
    os.write(1, f"{books}done\n".encode())
    os.read(0, 1)
    await task


asyncio.run(main())
