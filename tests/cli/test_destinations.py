"""Only a plain file under its own name is ever replaced."""
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.command import PERF_LEAK, perf_leak
from support.shapes import save, server


@pytest.fixture
def report():
    """The command up to its -o, and what it prints."""
    arguments = ["analyze", str(save(server())), "--by", "size"]
    return [PERF_LEAK, *arguments, "-o"], perf_leak(*arguments).stdout


@pytest.mark.parametrize("name, redirection", [
    ("link", ""), ("/proc/self/fd/1", ""), ("/dev/fd/7", "7>&1 >/dev/null"),
    ("/proc/$$/fd/1", ">/dev/null"),
])
def test_a_log_keeps_what_came_before_and_after(report, name, redirection):
    command, text = report
    os.symlink("/proc/self/fd/1", "link")
    Path("log").write_text("old\n")
    with open("log", "a") as log:
        script = f'echo before; ("$@" {name} {redirection}); echo after'
        subprocess.run(["sh", "-c", script, "sh", *command], stdout=log, check=True)
    assert Path("log").read_text() == f"old\nbefore\n{text}after\n"


@pytest.mark.parametrize("descriptor", [1, 2])
def test_an_unlinked_file_and_a_socket(report, descriptor):
    command, text = report
    os.symlink(f"/proc/self/fd/{descriptor}", "link")
    stream = "stdout" if descriptor == 1 else "stderr"
    with tempfile.TemporaryFile("w+", dir=".") as unlinked:
        subprocess.run([*command, "link"], **{stream: unlinked}, check=True)
        unlinked.seek(0)
        assert unlinked.read() == text
    ours, theirs = socket.socketpair()
    subprocess.run([*command, "link"], **{stream: theirs}, check=True)
    assert ours.recv(65536).decode() == text and Path("link").is_symlink()


@pytest.mark.parametrize("exists", [False, True])
def test_a_link_leads_to_the_file_that_is_replaced(report, exists):
    command, text = report
    Path("folder").mkdir()
    os.symlink("../real", "folder/link")
    if exists:
        Path("real").write_text("old" * 1000)
    subprocess.run([*command, "folder/link"], check=True)
    assert Path("folder/link").is_symlink() and Path("real").read_text() == text


@pytest.mark.parametrize("name, words", [("loop", "symbolic links"), ("/dev/fd/99", "Bad file")])
def test_what_cannot_be_written_is_refused(report, name, words):
    os.symlink("loop", "loop")
    assert words in perf_leak(*report[0][1:], name, status=1).stderr
    assert Path("loop").is_symlink()
