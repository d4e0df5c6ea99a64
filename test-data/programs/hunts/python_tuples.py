# A leak of ten tuples, each with 400 bytes, every 10 ms, held by `kept`. They lie in Python's own
# pools, unless it runs with PYTHONMALLOC=malloc.
import time

kept = None
due = time.monotonic()
while True:
    for _ in range(10):
        kept = (kept, bytes(400))
    due += 0.01
    time.sleep(max(due - time.monotonic(), 0))
