"""Runs the commands in the docs.

A page's `sh` blocks are one script, run in an empty folder but for a perf.data. That is a trace
of the leaking jq whose pid is in $PID. The line `<!-- not run: REASON -->` exempts the next block.
"""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from support.command import PERF_LEAK, ROOT, perf_leak
from support.skips import need_leaking_jq

BLOCK = re.compile(r"^( *<!-- not run: \S.*? -->\n+)?( *)```(\S*)\n((?s:.*?))^\2```$", re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if page.exists()]
LEAKING_JQ = """while echo 1; do sleep 0.005; done | jq 'ltrimstr("x")' >/dev/null & echo $!"""

# The real programs, but without long waits, a password or a display.
STAND_INS = {
    "perf-leak": """
        words = [word for argument in sys.argv[1:] for word in (
            argument.split("=") if argument.startswith("--duration=") else [argument])]
        if "--duration" in words:
            words[words.index("--duration") + 1] = "1s"
        elif words[0] in ("hunt", "watch", "record") and "--pid" in words:
            words[1:1] = ["--duration", "1s"]
    """,
    "sleep": 'words = [sys.argv[1] if sys.argv[1].startswith("0") else "1"]',
    "feedgnuplot": """
        words = sys.argv[1:] + ["--terminal", "dumb", "--exit"] * ("--hardcopy" not in sys.argv)
    """,
}


def name_of(page):
    return str(page.relative_to(ROOT)).removeprefix("docs/")


def commands_of(page):
    return "".join(body for exempt, _, tag, body in BLOCK.findall(page.read_text())
                   if tag == "sh" and not exempt)


@contextlib.contextmanager
def shell(script, **options):
    """Ends whatever the script leaves running."""
    with subprocess.Popen(["bash", "-c", script], stdin=subprocess.DEVNULL, text=True,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until_reading(pid):
    """Until then it may be the shell still, or lack its libraries."""
    deadline = time.monotonic() + 60
    process = Path("/proc", pid)
    while "libjq" not in (process / "maps").read_text() or ") S " not in (
            process / "stat").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def search_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "sudo").write_text('#!/bin/sh\nexec env "$@"\n')
    for name, rewrite in STAND_INS.items():
        real = PERF_LEAK if name == "perf-leak" else shutil.which(name)
        (folder / name).write_text(
            f"#!{sys.executable} -IS\nimport os, signal, sys\n{textwrap.dedent(rewrite)}\n"
            "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
            f"os.execv({real!r}, [{name!r}, *words])\n")
    for program in folder.iterdir():
        program.chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=name_of)
@pytest.mark.stock
def test_the_commands_run(perf, search_path, tmp_path_factory, page):
    if page.name == "walkthrough.md":
        need_leaking_jq()
    log = tmp_path_factory.mktemp("log") / "log"
    with shell(LEAKING_JQ, stdout=subprocess.PIPE) as starter, log.open("w") as output:
        pid = starter.stdout.readline().strip()
        wait_until_reading(pid)
        perf_leak("record", "--pid", pid, "--duration", "1s")
        # A command may end early because `head` has seen enough, and for no other reason.
        script = ("set -o pipefail -x; trap 'ended=$?; ((ended == 141)) || exit $ended' ERR\n"
                  + commands_of(page) + ":")
        with shell(script, env={**os.environ, "PID": pid, "PATH": search_path},
                   stdout=output, stderr=output) as commands:
            status = commands.wait(timeout=300)
    perf_leak("probe", "--remove")
    assert status == 0, log.read_text(errors="replace")[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_escapes_under_another_tag(page):
    for _, _, tag, body in BLOCK.findall(page.read_text()):
        assert tag not in ("", "bash", "shell", "console"), f"tag this `sh` or `text`:\n{body}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
