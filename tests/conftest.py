import fcntl
import hashlib
import os
import re
import signal
import subprocess

import pytest

from support import tracing
from support.browser import chromium
from support.cgroups import MemoryGroup
from support.command import DATA
from support.recording import begin, ready

STOCK_TOOLS = re.compile(r"\b(clang|lld|mold|check_pprof|check_folded)\b")


def pytest_configure():
    """A run in the background ignores these, and so would the programs that tests send them to."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """These tiers follow from what a test asks for."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        if STOCK_TOOLS.search(repr(getattr(item, "callspec", None) and item.callspec.params)):
            item.add_marker("stock")


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """Each test has its own folder, build-id cache and probe groups, and no network."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / ".debug"))
    monkeypatch.setenv("PERF_LEAK_GROUP", tracing.GROUP)
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=99:verify_asan_link_order=0")
    monkeypatch.setenv("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    yield
    for core in tmp_path.glob("core.*"):  # together they would fill a small /tmp
        core.unlink()


def cannot_trace(reason):
    """A run in which every tracing test skips must not pass for one in which they ran."""
    if os.environ.get("CI") and os.geteuid() == 0:
        pytest.fail(f"{reason}, and CI must not skip the tracing tests", pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """The one that all the workers have in common."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(autouse=True)
def take_turns(request, shared_folder):
    """A test marked `alone` waits for the others to end, and none begins until it has."""
    with open(shared_folder / "queue", "w") as queue, open(shared_folder / "turn", "w") as turn:
        fcntl.flock(queue, fcntl.LOCK_EX)
        is_alone = request.node.get_closest_marker("alone")
        fcntl.flock(turn, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield


@pytest.fixture
def uprobes():
    """Skips where the machine cannot trace, and fails a test that leaves probes behind."""
    if tracing.why_no_tracing():
        cannot_trace(tracing.why_no_tracing())
    yield
    left = tracing.installed_probes()
    tracing.remove_probes()
    assert left == []


@pytest.fixture
def perf(uprobes):
    if subprocess.run("perf version", shell=True, capture_output=True).returncode != 0:
        cannot_trace("perf is not available for this kernel")


@pytest.fixture(scope="session")
def build(shared_folder):
    """build("x.c", *flags) compiles a file of test-data/programs, once for all the workers."""
    def compile_once(source, *flags, compiler=None):
        path = DATA / "programs" / source
        key = hashlib.sha1(repr((path, flags, compiler)).encode()).hexdigest()
        program = shared_folder / f"program-{key[:8]}" / path.stem
        program.parent.mkdir(exist_ok=True)
        with open(f"{program.parent}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                default = "g++" if path.suffix == ".cc" else "gcc"
                # Debian's musl cannot link libgcc's atomics.
                signing = ["-mbranch-protection=standard", "-mno-outline-atomics"]
                tracing.output_of(compiler or default, "-O2", "-g", "-pthread", "-D_GNU_SOURCE",
                                  *signing * tracing.IS_ARM64, path, "-o", program, *flags)
        return program

    return compile_once


@pytest.fixture(params=["this kernel", "Linux 5.4"])
def kernel(request, build):
    """The environment in which perf-leak meets that kernel's perf_event_open."""
    if request.param == "this kernel":
        return {}
    return {"LD_PRELOAD": str(build("lesser_kernel.c", "-shared", "-fPIC")),
            "WITHOUT": "novelties,bpf"}


@pytest.fixture
def without(build, monkeypatch):
    """without("bpf,perf") takes those from all that the test starts afterwards."""
    def take_away(features):
        monkeypatch.setenv("LD_PRELOAD", str(build("lesser_kernel.c", "-shared", "-fPIC")))
        monkeypatch.setenv("WITHOUT", features)

    return take_away


@pytest.fixture
def start():
    """Like subprocess.Popen with text pipes; the processes end with the test."""
    started = []

    def start_process(*command, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(list(map(str, command)), env={**os.environ, **(env or {})},
                                        **{**pipes, **options}))
        return started[-1]

    yield start_process
    for process in started:
        process.kill()
    for process in reversed(started):  # a debugger comes after its target, and must let go first
        process.wait()


@pytest.fixture
def browser():
    """Fails a test whose page had a script error."""
    yield chromium()
    assert chromium().complaints() == []


@pytest.fixture
def storm(build):
    return build("storm.c")


@pytest.fixture
def endless(storm, start):
    """A process that allocates flat out."""
    target = ready(start(storm, 1, 0))
    begin(target)
    return target


@pytest.fixture
def cgroup():
    with MemoryGroup() as group:
        yield group


@pytest.fixture
def small_cgroup(cgroup):
    """The words that run a command in a group of 96 MiB."""
    cgroup.set_limit(96 << 20)
    return cgroup.wrapper
