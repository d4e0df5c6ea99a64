"""Real runtimes: the report recognizes each, and the step that it recommends works."""
import shutil
from pathlib import Path

import pytest

from support.command import DATA, analyze, functions, perf_leak
from support.recording import ready
from support.tracing import output_of

pytestmark = [pytest.mark.stock, pytest.mark.usefixtures("uprobes")]

PYTHON = ["/usr/bin/python3", "-c", """
import time
print("ready", flush=True)
kept = None
while True:
    for _ in range(100):
        kept = (kept, bytes(400))
    time.sleep(0.01)
"""]
PHP = ["php", "-r", """
echo "ready\\n";
for ($kept = []; ; usleep(1000)) $kept[] = str_repeat("x", 3000);
"""]
NODE = """
const kept = [];
function remember() { kept.push(Buffer.alloc(16384, 1)); }
setInterval(() => { for (let i = 0; i < 5; i++) remember(); }, 5);
setTimeout(() => console.log("ready"), 300);
"""


@pytest.fixture
def record(start):
    def attach(command, **environment):
        if not shutil.which(command[0]):
            pytest.skip(f"{command[0]} is not installed")
        target = ready(start(*command, env=environment))
        perf_leak("record", "--pid", target.pid, "--duration", "1.5s")
        target.kill()
        return target.pid

    return attach


def all_that_is_said(*arguments):
    done = perf_leak("analyze", "perf.data", *arguments, status=None)
    return done.stdout + done.stderr


def first_leak():
    site = analyze("perf.data")["leaks_by_backtrace"][0]
    assert site["verdict"] == "leak"
    return site


@pytest.mark.parametrize("command, variable, value, size", [
    (PYTHON, "PYTHONMALLOC", "malloc", 400), (PHP, "USE_ZEND_ALLOC", "0", 3000)],
    ids=["python", "php"])
def test_a_pool_is_recognized_and_can_be_turned_off(record, command, variable, value, size):
    record(command)
    said = all_that_is_said()
    assert "outside what was traced" in said and f"{variable}={value}" in said
    record(command, **{variable: value})
    assert size <= first_leak()["largest"] <= size + 64
    assert "outside what was traced" not in all_that_is_said()


def test_glibs_slabs_are_recognized_and_can_be_turned_off(record, build):
    version = output_of("pkg-config", "--modversion", "glib-2.0").split(".")
    program = build("glib_slices.c", *output_of("pkg-config", "--cflags", "--libs",
                                                "glib-2.0").split())
    record([program])
    assert ("G_SLICE=always-malloc" in all_that_is_said()) == (int(version[1]) < 76)
    record([program], G_SLICE="always-malloc")
    assert "guilty" in functions(first_leak()) and "G_SLICE" not in all_that_is_said()


def test_the_option_that_names_jit_code(record):
    node = ["node", "--always-sparkplug", "-e", NODE]
    record(node)
    assert "in JIT code, run node with --perf-basic-prof" in all_that_is_said()
    pid = record(["node", "--perf-basic-prof", *node[1:]])
    said = all_that_is_said("--by", "backtrace") + all_that_is_said()
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert "remember" in said and "--perf-basic-prof" not in said


def test_go_is_sent_to_its_heap_profile():
    Path("main.go").write_text("package main\nfunc main() {}\n")
    output_of("go", "build", "main.go")
    assert "go tool pprof" in perf_leak("record", "--", "./main", status=1).stderr


def test_the_package_that_would_name_frames(record):
    """Under --symfs, the lists are those of the system that it holds."""
    Path("root/var/lib/dpkg/info").mkdir(parents=True)
    program = Path("leaky").resolve()
    flags = output_of("pkg-config", "--cflags", "--libs", "glib-2.0").split()
    command = ["gcc", "-s", DATA / "programs/glib_slices.c", "-o", program, *flags]
    output_of(*command)
    record([program], G_SLICE="always-malloc")
    assert "in leaky, use its unstripped build" in all_that_is_said()

    Path(f"root{program}").parent.mkdir(parents=True)
    shutil.copy(program, f"root{program}")
    Path("root/var/lib/dpkg/info/other.list").write_text(f"/.\n{program}2\n")
    Path("root/var/lib/dpkg/info/leaky1.0:amd64.list").write_text(f"/.\n{program}\n")
    assert "in leaky, install leaky1.0-dbgsym" in all_that_is_said("--symfs", "root")

    output_of(*command, "-Xlinker", '--package-metadata={"type":"rpm","name":"leaky-tools"}')
    record([program], G_SLICE="always-malloc")
    build_id = output_of("readelf", "-n", program).split("Build ID:")[1].split()[0]
    assert (f"in leaky, install the RPM that provides `debuginfo(build-id) = {build_id}`"
            in all_that_is_said())
