"""bench.py objects|calls N: for each line of input, prints one time in seconds.

`objects` keeps about six million, and times guppy3's table by class. `calls` times a malloc and
free beneath N frames of Python."""
import sys
import time


class Request:
    def __init__(self, number):
        self.path = f"/item/{number}"
        self.user = (f"user{number}", number * 1.5)


def time_table():
    import guppy
    start = time.perf_counter()
    str(guppy.hpy().heap())
    return time.perf_counter() - start


def time_calls(depth, count=2000):
    if depth > 1:
        return time_calls(depth - 1)
    start = time.thread_time()
    for _ in range(count):
        bytes(1000)
    return (time.thread_time() - start) / count


if sys.argv[1] == "objects":
    seen = {number: Request(number) for number in range(1_000_000)}
print("ready", flush=True)
for _ in sys.stdin:
    print(time_table() if sys.argv[1] == "objects"
          else min(time_calls(int(sys.argv[2]) - 2) for _ in range(20)), flush=True)
