# Nothing is allocated and no RSS grows, yet the service's memory grows by about 8 MiB/s for 40 s:
# four workers touch the reference counts of what their parent loaded, and the kernel copies those
# pages. Hunt the parent after three seconds.
import os
import time

table = [f"row {i}" * 8 for i in range(600_000)]
for _ in range(4):
    if os.fork() == 0:
        for start in range(0, len(table), 150):
            sum(len(row) for row in table[start:start + 150])
            time.sleep(0.01)
        break
time.sleep(1000)
