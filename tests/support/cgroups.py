"""A memory control group inside our own."""
import re
from pathlib import Path

import pytest

from support import tracing
from support.recording import wait_until


class MemoryGroup:
    def __enter__(self):
        membership = Path("/proc/self/cgroup").read_text()
        self.is_old = old = re.search(r":memory:(.*)", membership)
        parent = f"memory{old[1]}" if old else "." + re.search(r"^0::(.*)", membership, re.M)[1]
        self.path = Path("/sys/fs/cgroup", parent, tracing.GROUP)
        self.limit = self.path / ("memory.limit_in_bytes" if old else "memory.max")
        self.wrapper = "sh", "-c", f'echo $$ > {self.path}/cgroup.procs && exec "$@"', "sh"
        try:
            self.path.mkdir()
        except OSError as error:
            pytest.skip(f"no control group can be made: {error}")
        if not self.limit.exists():
            self.path.rmdir()
            pytest.skip("our control group does not hand down the memory controller")
        return self

    def __exit__(self, *_):
        wait_until(lambda: not (self.path / "cgroup.procs").read_text())
        self.path.rmdir()

    def set_limit(self, size):
        self.limit.write_text(str(size))

    def leave_room(self, size):
        usage = self.path / ("memory.usage_in_bytes" if self.is_old else "memory.current")
        self.set_limit(int(usage.read_text()) + size)

    def kills(self):
        events = self.path / ("memory.oom_control" if self.is_old else "memory.events")
        return int(re.search(r"^oom_kill (\d+)", events.read_text(), re.M)[1])
