"""The names that `scan` gives to holders and types. The programs are in programs/named."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import hostile
from support.command import DATA, IS_SANITIZED, peak_memory
from support.recording import ready
from support.scan_reports import Scan, core, first_screen, live, needs_ptrace, offset_of, steps
from support.tracing import IS_ARM64, output_of

pytestmark = needs_ptrace
LIBRARY = DATA / "programs/named/library.c"


@pytest.fixture
def holders(build):
    return build("named/holders.c", LIBRARY)


def check_places(scan):
    """What needs only symbols."""
    assert scan.holder("table")["blocks"] == 1500
    current = scan.holder("current")
    assert (current["kind"], current["blocks"]) == ("thread-local", 5 + 6)
    assert scan.holder("scratch")["bytes"] == 8008
    twins = [holder["bytes"] for holder in scan.holders if holder["name"].startswith("twin")]
    assert twins == [3 * 4008, 7000]


def check_c_types(scan):
    assert steps(scan.holder("server.clients")["path"]) == [(None, "struct client", 200),
                                                            ("query", "text", 200)]
    assert steps(scan.holder("server.stats.latest")["path"]) == [(None, "order", 1),
                                                                 ("label", "text", 1)]
    # On arm64, gcc's DWARF does not say where thread-local variables are.
    assert scan.blocks_of("struct client", "pointer") == 200 + (0 if IS_ARM64 else 5 + 6)
    assert scan.blocks_of("struct note", "pointer") == 100
    assert scan.holder("remember::memo")["blocks"] == 13


@pytest.mark.parametrize("source", [live, core])
def test_every_kind_of_holder(holders, start, source):
    process = ready(start(holders))
    scan = Scan(*source(process))
    check_places(scan)
    check_c_types(scan)
    line = (DATA / "programs/named/holders.c").read_text().splitlines().index("} server;") + 1
    assert scan.holder("server.clients")["detail"] == f"struct client *, holders.c:{line}"

    [worker] = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
    [thread] = [holder for holder in scan.holders if holder["blocks"] == 17]
    assert thread["kind"] == "thread" and f"thread {worker}" in thread["name"]
    assert scan.holder("anonymous memory")["path"][0]["blocks"] == 23
    if source is live:
        assert scan.holder("epoll")["blocks"] == 19


def test_a_type_is_claimed_only_on_evidence(holders, start):
    target = live(ready(start(holders)))
    scan = Scan(*target)
    assert scan.blocks_of("struct handle", "pointer") == 2  # defined in another unit
    assert steps(scan.holder("inside")["path"]) == [(None, None, 1)]  # not to the block's start
    assert scan.blocks_of("struct point[]", "guess") == 1
    [loss] = scan.losses
    assert steps(loss["path"]) == [(None, "order", 50), ("label", "text", 50)]
    assert loss["path"][0]["type_source"] == "guess"
    text = "\n".join(first_screen(*target))
    assert "50 x 168 B order?, and the text" in text and "A type with ? is a guess" in text


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-static"), ("gcc", "-no-pie -gdwarf-4"), ("gcc", "-flto -gz"),
    ("gcc", "-gdwarf-4 -fdebug-types-section"), ("clang", "-fuse-ld=lld")])
def test_however_it_was_built(build, start, compiler, flags):
    if not shutil.which(compiler) or "lld" in flags and not shutil.which("ld.lld"):
        pytest.skip(f"{compiler} or its linker is not installed")
    scan = Scan(*live(ready(start(build("named/holders.c", LIBRARY, *flags.split(),
                                        compiler=compiler)))))
    check_places(scan)
    check_c_types(scan)


@pytest.mark.parametrize("model", ["global-dynamic", "initial-exec"])
def test_the_variables_of_a_library(build, start, model):
    library = build("named/library.c", "-shared", "-fPIC", f"-ftls-model={model}")
    scan = Scan(*live(ready(start(build("named/holders.c", library)))))
    check_places(scan)
    assert scan.holder("scratch")["module"] == str(library)


def test_symbols_without_dwarf(holders, start):
    output_of("strip", "--strip-debug", holders, "-o", "plain")
    scan = Scan(*live(ready(start("./plain"))))
    check_places(scan)
    assert scan.holder("server")["blocks"] == 2 * 200 + 2 + 100
    [worker] = [holder for holder in scan.holders if holder["detail"] == "worker"]
    assert re.fullmatch(r"thread \d+", worker["name"]) and worker["path"][0]["blocks"] == 17


def test_without_symbols_an_array_is_still_one_holder(holders, start):
    output_of("strip", holders, "-o", "bare")
    target = live(ready(start("./bare")))
    scan = Scan(*target)
    assert scan.holder(f"bare+{offset_of(holders, 'table'):#x}")["blocks"] == 1500
    assert scan.holder(f"bare+{offset_of(holders, 'server') + 320:#x}")["blocks"] == 400
    assert scan.holder(f"bare+tls+{offset_of(holders, 'current'):#x}")["blocks"] == 11
    assert any("install the debug symbols" in line for line in first_screen(*target))


def test_a_core_whose_program_has_moved(holders, start):
    Path("root").mkdir()
    shutil.copy(holders, "app")
    target = core(ready(start("./app")))
    Path("app").rename("root/app")
    without = Scan(*target)
    [warning] = without.report["warnings"]
    assert "/app (build id" in warning and "--symfs" in warning
    assert without.holder(f"app+{offset_of(holders, 'table'):#x}")["blocks"] == 1500
    found = Scan(*target, "--symfs", "root")
    check_c_types(found)
    assert found.report["warnings"] == []


CLASSES = {"shop::Box<std::vector<std::string>>": 11, "Hidden": 12, "shop::Book": 13,
           "shop::Stock": 15, "std::out_of_range": 1}


@pytest.mark.parametrize("flags", ["-s", "-s -static", "-g0 -fno-rtti"])
def test_classes_need_no_debug_information(build, start, flags):
    scan = Scan(*live(ready(start(build("named/classes.cc", *flags.split())))))
    assert {name: scan.blocks_of(name, "vtable") for name in CLASSES} == CLASSES


def test_types_are_followed_through_containers(build, start):
    scan = Scan(*live(ready(start(build("named/classes.cc")))))
    assert scan.blocks_of("shop::Plain", "pointer") == 14
    assert scan.blocks_of("std::unordered_map node", "pointer") == 14
    assert steps(scan.holder("shop::prices")["path"]) == [
        (None, "std::list node", 13), (None, "shop::Book", 13), ("title", "text", 13)]
    assert steps(scan.holder("shop::stock")["path"]) == [(None, "std::map node", 15),
                                                         ("second", "shop::Stock", 15)]


@pytest.mark.parametrize("compiler, flags", [("g++", ()), ("clang++", ("-O0",))])
def test_a_local_variable_of_main(build, start, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    process = ready(start(build("named/classes.cc", *flags, compiler=compiler)))
    receipts = Scan(*live(process)).holder(f"main::till.receipts (thread {process.pid})")
    assert [step["type"] for step in receipts["path"]] == ["std::list node", "text"]
    assert 16 <= receipts["blocks"] <= 32  # a stale copy of one end's pointer may come first


def test_a_heap_without_order_is_still_counted_exactly_and_in_bounds(build, start):
    target = live(ready(start(build("named/tangle.c"))))
    scan = Scan(*target)
    assert (scan.holder("tree")["blocks"], scan.holder("chain")["blocks"]) == (399_500, 500)
    assert any(step["follows_gap"] for step in scan.holder("chain")["path"])
    assert max(map(len, first_screen(*target))) < 200
    if not IS_SANITIZED:
        assert peak_memory("scan", *target) < scan.totals["rss_bytes"] + 400_000 * 48 + (64 << 20)


def test_hostile_names_stay_text(holders, start):
    name = os.fsdecode(hostile.ESCAPES + hostile.BAD_UTF8 + b"%s%n\nFORGED")
    output_of("objcopy", "--strip-debug", f"--redefine-sym=table={name}", holders, name)
    target = live(ready(start(f"./{name}")))
    shown = hostile.SHOWN[hostile.ESCAPES] + hostile.SHOWN[hostile.BAD_UTF8] + r"%s%n\x0aFORGED"
    assert f"{shown} -> " in hostile.printed("scan", *target, "--top", "99")
    hostile.printed("scan", *target, "--format", "json")
    assert Scan(*target).holders[0]["name"] == shown
    assert re.fullmatch(r"#[ a-z_]+\n([\d ]+ nan\n)+",
                        hostile.printed("scan", *target, "--format", "columns"))
