"""The installed manual pages and completions, against what the program really takes."""
import os
import pty
import re
import select
import shutil
import subprocess
import termios
from pathlib import Path

import pytest

from support.command import PERF_LEAK, perf_leak
from support.script import Script
from support.tracing import output_of

COMMANDS = re.findall(r"^  (\w+)  ", perf_leak("--help").stdout, re.MULTILINE)
OF_EVERY_COMMAND = {"-?", "-h", "--help", "--usage", "-V", "--version"}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    build = Path(PERF_LEAK).parents[1]
    output_of("meson", "install", "--no-rebuild", "--destdir", root, "-C", build)
    [program] = root.glob("**/bin/perf-leak")
    return program.parents[1] / "share"


def options_in(text, indent):
    """Those that begin a line."""
    heads = re.findall(rf"^ {{{indent}}}((?:-\S, )?--?[\w-]+)", text, re.MULTILINE)
    return {name for head in heads for name in head.split(", ")} - OF_EVERY_COMMAND


def real_options(command):
    options = options_in(perf_leak(command, "--help").stdout, "2,6")
    assert options
    return options


def long_options(command):
    return {name for name in real_options(command) if name.startswith("--")} | {"--help"}


def manual(share, name):
    if not shutil.which("groff"):
        pytest.skip("groff is not installed")
    done = subprocess.run(["groff", "-man", "-t", "-ww", "-Tascii", "-P-cbou", "-rLL=500n",
                           share / f"man/man1/{name}.1"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.stock
def test_the_main_page_names_every_command(share):
    page = manual(share, "perf-leak")
    assert set(re.findall(r"perf-leak-(\w+)\(1\)", page)) == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.stock
def test_a_page_lists_exactly_the_real_options(share, command):
    page = manual(share, f"perf-leak-{command}")
    section = re.search(r"^OPTIONS\n(.*?)^\S", page, re.MULTILINE | re.DOTALL).group(1)
    assert options_in(section, "5,7") == real_options(command)
    assert f"perf-leak {command}" in page.split("\nEXAMPLES\n")[1]


def offered_by_bash(share, line):
    """Splits the line at `=` too, as readline does."""
    words = re.findall(r"=|[^\s=]+", line) + [""] * line.endswith(" ")
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '$(complete -p perf-leak | sed "s/.*-F //; s/ .*//"); '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return set(output_of("bash", "-c", script, share / "bash-completion/completions/perf-leak",
                         *words).split())


# Notes each word that the completion system is given and that matches, and exits after one Tab.
ZSHRC = """
fpath=($FUNCTIONS $fpath)
autoload -U compinit && compinit -u -D
compadd() {
    local -a found
    (( ${@[(I)-[ODA]]} )) || { builtin compadd -O found "$@"; print -rl -- $found >> offered }
    builtin compadd "$@"
}
complete-and-exit() { zle complete-word; exit }
zle -N complete-and-exit
bindkey '^I' complete-and-exit
PROMPT=READY
"""


def offered_by_zsh(share, line):
    if not shutil.which("zsh"):
        pytest.skip("zsh is not installed")
    Path(".zshrc").write_text(ZSHRC)
    Path("offered").write_text("")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (200, 200))
    environment = {**os.environ, "FUNCTIONS": str(share / "zsh/site-functions"), "TERM": "vt100"}
    with subprocess.Popen(["setsid", "--ctty", "zsh", "--no-globalrcs", "-i"], env=environment,
                          stdin=theirs, stdout=theirs, stderr=theirs) as zsh:
        shown = b""
        while b"READY" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        os.write(ours, line.encode() + b"\t")
        try:
            zsh.wait(timeout=60)
        finally:
            zsh.kill()
    os.close(ours)
    os.close(theirs)
    return set(Path("offered").read_text().split())


@pytest.fixture(params=[offered_by_bash, pytest.param(offered_by_zsh, marks=pytest.mark.stock)],
                ids=["bash", "zsh"])
def offered(request, share):
    return lambda line: request.param(share, line)


def test_commands_are_completed(offered):
    assert offered("perf-leak ") == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_exactly_the_real_options_are_completed(offered, command):
    assert offered(f"perf-leak {command} --") == long_options(command)


@pytest.mark.parametrize("option, count", [("--format", 6), ("--by", 5), ("--fail-on", 3)])
def test_the_values_that_are_completed_are_taken(offered, option, count):
    script = Script()
    script.free(script.malloc(1))
    values = offered(f"perf-leak analyze {option} ")
    assert len(values) == count and offered(f"perf-leak analyze {option}=") == values
    for value in values:
        perf_leak("analyze", option, value, stdin=str(script).encode(),
                  status=1 if value == "unreachable" else 0)  # which needs a scan


def test_the_fields_of_watch_are_completed_after_a_comma(offered):
    legend = perf_leak("watch", "-p", os.getpid(), "--fields", "all", "--duration", "1ms").stdout
    fields = {word.removeprefix("time,") for word in offered("perf-leak watch --fields time,")}
    assert fields - {"time"} == set(legend.splitlines()[0].split()[2:])


def test_files_and_processes_are_completed(offered):
    Path("before.data").touch()
    assert offered("perf-leak diff bef") == {"before.data"}
    assert str(os.getpid()) in offered(f"perf-leak watch --pid {os.getpid()}")
