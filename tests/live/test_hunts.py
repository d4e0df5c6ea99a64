"""Programs with known answers whose threads and children come and go while they are recorded."""
import pytest

from support.hunts import Hunt
from support.recording import Recorder, count_sleeps, wait_until, wait_until_at_work

pytestmark = [pytest.mark.usefixtures("uprobes"), pytest.mark.long, pytest.mark.alone]


@pytest.fixture
def hunt(build, start):
    """Alone, as another recorder's setting up delays the birth of any traced thread."""
    def record(source):
        target = start(build(f"hunts/{source}", "-O1"))
        wait_until_at_work(target)
        recorder = Recorder(start, "--pid", target.pid)
        enough = count_sleeps(target) + 400
        wait_until(lambda: count_sleeps(target) > enough)
        recorder.stop()
        return Hunt("perf.data")

    return record


def test_a_thread_for_each_request(hunt):
    found = hunt("thread_per_request.c")
    assert [leak["name"] for leak in found.leaks] == ["serve"]
    assert found.report["totals"]["unknown_frees"] == 0
    found.assert_steady(found.leaks[0], 55)


def test_a_child_for_each_request(hunt):
    found = hunt("fork_per_request.c")
    [leak] = found.leaks
    assert leak["name"] == "remember"
    found.assert_steady(leak, 1000)
    assert found.report["totals"]["peak_bytes"] <= leak["bytes"] + 30000 + 2 * 64
