"""Where binaries and debug files are found, and that no other file is ever taken for them."""
import http.server
import itertools
import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from support.command import PERF_LEAK, analyze, functions, perf_leak
from support.stacks import build_id, marked_line, record, site_of_size
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("perf")

SOURCE = "stack_types.c"
CALLS = [("open_session", marked_line(SOURCE, "open_session")),
         ("main", marked_line(SOURCE, "main"))]


def place(source, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, path)).resolve()


def look(*options):
    """The calls below xmalloc, or None if they have no lines; and the warnings."""
    report = analyze("trace", *options)
    frames = site_of_size(report, 88)["frames"][1:3]
    calls = [(frame["function"], frame["line"]) for frame in frames
             if frame["line"] and frame["file"].endswith(SOURCE)]
    return calls or None, "\n".join(report["warnings"])


def split(program, debug_file):
    output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)


def by_build_id(root, identity):
    return f"{root}/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"


@pytest.fixture
def original(build):
    return build(SOURCE)


@pytest.fixture
def rebuilt(build):
    return build(SOURCE, "-O0")


@pytest.fixture
def program(original):
    return place(original, "bin/app")


@pytest.fixture
def server(monkeypatch):
    """A debuginfod server on loopback. Fill `files`, by request path; read `asked`."""
    class Handler(http.server.BaseHTTPRequestHandler):
        files, asked = {}, []

        def do_GET(self):
            self.asked.append(self.path)
            if self.path not in self.files:
                return self.send_error(404)
            content = Path(self.files[self.path]).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        Handler.url = f"http://127.0.0.1:{listener.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").resolve()))
        yield Handler
        listener.shutdown()


def test_a_debug_file_by_link_or_build_id(program, rebuilt):
    split(program, "app.debug")
    record("trace", program)
    assert look() == (None, "")
    for path in "bin/app.debug", "bin/.debug/app.debug":
        copy = place("app.debug", path)
        assert look() == (CALLS, "")
        copy.unlink()

    place(program, f"root{program}")
    for path in by_build_id("root", build_id(program)), f"root/usr/lib/debug{program}.debug":
        copy = place("app.debug", path)
        assert look("--symfs", "root")[0] == CALLS
        copy.unlink()

    output_of("objcopy", "--only-keep-debug", rebuilt, "bin/app.debug")
    calls, warnings = look()
    assert calls is None
    assert "bin/app.debug" in warnings and build_id(program) in warnings


def test_without_build_ids_a_debug_link_is_checked_by_its_sum(build, rebuilt):
    program = place(build(SOURCE, "-Wl,--build-id=none"), "app")
    split(program, "app.debug")
    record("trace", program)
    assert look() == (CALLS, "")
    output_of("objcopy", "--only-keep-debug", rebuilt, "app.debug")
    calls, warnings = look()
    assert calls is None and "checksum" in warnings


def share_debug_information(program, *options):
    twin = place(program, "bin/twin")
    output_of("dwz", "-m", Path("shared.debug").resolve(), *options, program, twin)


@pytest.mark.parametrize("options", [(), ("-r",)], ids=["absolute", "relative"])
@pytest.mark.stock
def test_debug_information_shared_by_dwz(program, rebuilt, options):
    share_debug_information(program, *options)
    split(program, "bin/app.debug")
    record("trace", program)
    assert look() == (CALLS, "")
    assert site_of_size(analyze("trace"), 88)["type_candidates"][0] == "struct session"

    wanted = build_id("shared.debug")
    place(rebuilt, "shared.debug")
    calls, warnings = look()
    assert calls is None and wanted in warnings


@pytest.mark.stock
def test_debuginfod_is_asked_only_when_named(program, server, monkeypatch):
    share_debug_information(program)
    split(program, "app.debug")
    record("trace", program, options=["--buildid-mmap"])
    identity = build_id(program)
    server.files.update({
        f"/buildid/{identity}/executable": program.rename("served"),
        f"/buildid/{identity}/debuginfo": "app.debug",
        f"/buildid/{build_id('shared.debug')}/debuginfo": Path("shared.debug").rename("dwz"),
    })
    assert look()[0] is None
    assert server.asked == [] and not Path("downloads").exists()

    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    assert look() == (CALLS, "")


@pytest.fixture
def silent_server(server):
    """The kernel accepts its connections, and nobody reads them."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def count_connections(listener):
    for count in itertools.count():
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count


@pytest.mark.parametrize("command", [
    ("analyze", "trace"), ("probe", "--dry-run", "--exe", "jq", "--mark", "no_such_function")])
@pytest.mark.long
def test_a_silent_server_is_asked_once(program, silent_server, monkeypatch, command):
    """The library by itself would wait for minutes, and for each of the files."""
    split(program, "app.debug")
    record("trace", program, options=["--buildid-mmap"])
    program.unlink()
    url = f"http://127.0.0.1:{silent_server.getsockname()[1]}"
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    said = perf_leak(*command, status=None, timeout=30).stderr
    assert said.count("asking debuginfod for ") == 1 and f"{url} does not answer" in said
    assert count_connections(silent_server) == 1


@pytest.mark.long
def test_silence_is_not_remembered_as_a_no(program, server, silent_server, monkeypatch):
    split(program, "app.debug")
    record("trace", program)
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{silent_server.getsockname()[1]}")
    assert SOURCE not in perf_leak("analyze", "trace", timeout=30).stdout
    server.files[f"/buildid/{build_id(program)}/debuginfo"] = "app.debug"
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    assert SOURCE in perf_leak("analyze", "trace", "--format", "json").stdout


@pytest.mark.long
def test_a_silent_server_does_not_cost_the_others(program, server, silent_server, monkeypatch):
    output_of("cp", "/usr/bin/sort", "unserved")
    split(program, "app.debug")
    record("trace", "sh", "-c", f"./unserved /etc/passwd; {program}", options=["--buildid-mmap"])
    server.files[f"/buildid/{build_id(program)}/debuginfo"] = "app.debug"
    url = f"http://127.0.0.1:{silent_server.getsockname()[1]}"
    monkeypatch.setenv("DEBUGINFOD_URLS", f"{url} {server.url}")
    said = perf_leak("analyze", "trace", "--format", "json", "-o", "report", timeout=30).stderr
    assert f"debuginfod at {url} does not answer" in said
    assert f"/buildid/{build_id('unserved')}/debuginfo" in server.asked
    assert SOURCE in Path("report").read_text()


def test_what_debuginfod_sends_is_checked(program, rebuilt, server, monkeypatch):
    split(program, "app.debug")
    record("trace", program)
    server.files[f"/buildid/{build_id(program)}/debuginfo"] = rebuilt
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    calls, warnings = look()
    assert calls is None and build_id(program) in warnings


def test_a_changed_binary_is_never_used(program, original, rebuilt):
    record("trace", program, options=["--buildid-mmap"])
    place(rebuilt, program)
    report = analyze("trace")
    site = site_of_size(report, 88)
    assert (functions(site), site["stack_end"]) == ([None], "missing-file")
    [warning] = report["warnings"]
    assert str(program) in warning and build_id(original) in warning
    assert "--symfs" in perf_leak("analyze", "trace").stdout

    place(rebuilt, f"wrong{program}")
    assert look("--symfs", "wrong")[0] is None
    place(original, f"root{program}")
    place(original, "flat/app")
    assert look("--symfs", "root") == look("--symfs", "flat") == (CALLS, "")


def test_a_changed_binary_is_noticed_without_a_build_id(program, rebuilt):
    record("trace", program, options=["--no-buildid"])
    assert look() == (CALLS, "")
    program.write_bytes(rebuilt.read_bytes())
    report = analyze("trace")
    assert functions(site_of_size(report, 88))[0] is None
    assert any(f"{program} is not the file" in warning for warning in report["warnings"])


def test_perfs_build_id_cache(program, rebuilt):
    record("trace", program, cache=True)
    place(rebuilt, "new").rename(program)
    assert look() == (CALLS, "")
    shutil.rmtree(".debug")
    assert look()[0] is None


@pytest.mark.parametrize("kind", ["fifo", "device", "folder", "empty", "cut"])
def test_a_path_that_no_longer_names_a_program(program, original, kind):
    record("trace", program, options=["--buildid-mmap"])
    program.unlink()
    {
        "fifo": lambda: os.mkfifo(program),
        "device": lambda: program.symlink_to("/dev/zero"),
        "folder": program.mkdir,
        "empty": program.touch,
        "cut": lambda: program.write_bytes(original.read_bytes()[:500]),
    }[kind]()
    calls, warnings = look()
    assert calls is None and build_id(original) in warnings


def test_a_debug_link_that_names_a_fifo(program):
    split(program, "app.debug")
    record("trace", program)
    os.mkfifo("bin/app.debug")
    assert look() == (None, "")


def test_zstd_debug_sections_are_read_or_warned_of(program):
    output_of("objcopy", "--compress-debug-sections=zstd", program)
    record("trace", program)
    calls, warnings = look()
    assert calls == CALLS or "--decompress-debug-sections" in warnings


@pytest.mark.parametrize("call_graph", ["dwarf", "fp"])
def test_a_binary_that_the_user_may_not_read(build, call_graph):
    """Root without the right to override permissions stands in for another user."""
    program = place(build(SOURCE, "-fno-omit-frame-pointer", "-static"), "bin/app")
    perf_record = perf_leak("probe", "--exe", program).stdout.replace("dwarf,16384", call_graph)
    output_of("sh", "-c", f"{perf_record.strip()} -N -o trace -- {program}")
    perf_leak("probe", "--remove")
    assert site_of_size(analyze("trace"), 88)["complete"]

    program.chmod(0o111)
    done = subprocess.run(["setpriv", "--bounding-set=-dac_override,-dac_read_search", PERF_LEAK,
                           "analyze", "trace"], capture_output=True, text=True, check=True)
    assert f"you may not read {program}" in done.stderr
    assert "analyze with sudo" in done.stdout and "frame pointers" not in done.stdout
