"""Where a recording goes, and what is left when that fails."""
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.command import PERF_LEAK, analyze, perf_leak
from support.recording import assert_running
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("uprobes")


def contents():
    return {path.name: path.read_bytes() for path in Path().glob("perf.data*")}


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_an_earlier_recording_is_kept():
    Path("perf.data").write_text("earlier")
    perf_leak("record", "--", "date")
    assert Path("perf.data.old").read_text() == "earlier" and len(contents()) == 2


def test_an_empty_file_is_not_worth_keeping():
    Path("perf.data").touch()
    Path("perf.data.old").write_text("earlier")
    perf_leak("record", "--", "date")
    assert Path("perf.data.old").read_text() == "earlier"


def test_a_try_that_fails_changes_no_file(endless):
    Path("perf.data").write_text("earlier")
    Path("perf.data.old").write_text("earliest")
    before = contents()
    Path("not-executable").write_bytes(Path("/bin/true").read_bytes())
    assert "no-such-program" in perf_leak("record", "--", "no-such-program", status=1).stderr
    assert "cannot run" in perf_leak("record", "--", "./not-executable", status=1).stderr
    for size in 0, 1000:
        perf_leak("record", "--pid", endless.pid, status=1, preexec_fn=limit_files_to(size))
    assert contents() == before


def test_a_try_with_room_for_the_header_alone_changes_no_file(endless):
    whole = subprocess.run([PERF_LEAK, "record", "-o", "-", "--pid", str(endless.pid),
                            "--duration", "1ms"], capture_output=True, check=True).stdout
    header_size = whole.rindex(b"print fmt") + 200
    Path("perf.data").write_text("earlier")
    Path("perf.data.old").write_text("earliest")
    before = contents()
    said = perf_leak("record", "--pid", endless.pid, status=1,
                     preexec_fn=limit_files_to(header_size)).stderr
    assert "recording process" in said and "; 0 B written" in said and contents() == before
    perf_leak("record", "--pid", endless.pid, "--duration", "100ms")
    assert Path("perf.data.old").read_text() == "earlier" and len(contents()) == 2


def assert_cut_short(said, trace):
    report = analyze(trace)
    events = re.search(r"([\d,]+) events in .* CUT SHORT", said)[1]
    assert report["trace"]["truncated"] and "none lost" not in said
    assert report["trace"]["events"] == int(events.replace(",", "")) > 100
    perf_leak("analyze", trace, "--fail-on", "loss", status=3)
    return report


def test_a_full_disk_and_the_tries_after_it(endless, perf):
    """The small file system exists only in the recorder's own mount namespace."""
    Path("small").mkdir()
    script = """mount -t tmpfs -o size=300k none small; echo earlier > small/perf.data
        for try in 1 2 3; do "$@" 2> said$try; echo $?; done; cp small/* ."""
    assert output_of("unshare", "-m", "sh", "-c", script, "sh", PERF_LEAK, "record", "--pid",
                     endless.pid, "-o", "small/perf.data").split() == ["1"] * 3
    assert all("No space left" in Path(f"said{n}").read_text() for n in (1, 2, 3))
    report = assert_cut_short(Path("said1").read_text(), "perf.data")
    assert Path("perf.data.old").read_text() == "earlier\n" and len(contents()) == 2
    by_perf = analyze(stdin=output_of("perf", "script"))
    assert by_perf["totals"]["allocations"] > report["totals"]["allocations"] / 2
    assert_running(endless)


def test_a_cut_is_known_wherever_it_falls(endless):
    """The sizes cover every place within a sample, its end too."""
    for size in range(100000, 100096, 8):
        done = perf_leak("record", "--pid", endless.pid, "--call-graph", "none", status=1,
                         preexec_fn=limit_files_to(size))
        assert_cut_short(done.stderr, "perf.data")


def test_a_link_to_standard_output_is_written_through():
    os.symlink("/proc/self/fd/1", "link")
    with tempfile.TemporaryFile(dir=".") as unlinked:
        subprocess.run([PERF_LEAK, "record", "-o", "link", "--", "date"], stdout=unlinked,
                       stderr=subprocess.DEVNULL, check=True)
        unlinked.seek(0)
        Path("copy").write_bytes(unlinked.read())
    assert Path("link").is_symlink() and not Path("link.old").exists()
    assert analyze("copy")["warnings"] == []


def test_a_link_to_a_file_stays_a_link():
    os.symlink("real", "link")
    for _ in range(2):
        perf_leak("record", "-o", "link", "--", "date")
    assert Path("link").is_symlink() and Path("real").stat().st_mode & 0o777 == 0o600
    assert analyze("real.old")["totals"]["allocations"] > 0
