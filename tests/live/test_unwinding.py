"""Stacks that stock perf recorded, of programs without frame pointers."""
import re
import shutil
from pathlib import Path

import pytest

from support.command import analyze, functions, perf_leak
from support.stacks import (marked_line, printed_stack, record, site_in_trace, site_of_size,
                            text_with_offsets)
from support.skips import need_leaking_jq, not_on_arm64
from support.tracing import IS_ARM64, output_of

pytestmark = pytest.mark.usefixtures("perf")
needs_perfs_unwinder = not_on_arm64("perf's own unwinder stops at a signed return address")

SHAPES = {
    1001: ["leak", "plain", "main"],
    1002: ["leak", "on_signal", "interrupted", "main"],
    1004: ["leak", "realigned", "main"],
    1005: ["leak", "in_thread"],
    1006: ["leak"] + ["descend"] * 31 + ["main"],
    1007: ["leak"] + ["ping", "pong"] * 10 + ["ping", "main"],
    1008: ["leak", "large_frame", "main"],
    1009: ["leak", "in_child", "main"],
    1011: ["leak", "last_words", "ends_in_a_call", "main"],
}

LAYOUTS = {
    "pie": ("gcc",),
    "no-pie": ("gcc", "-no-pie", "-fno-pie"),
    "lld": ("clang", "-fuse-ld=lld"),
    "lld-no-pie": ("clang", "-fuse-ld=lld", "-no-pie", "-fno-pie"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "debug-frame": ("gcc", "-fno-asynchronous-unwind-tables"),
}


def own_functions(site, program):
    return [frame["function"] for frame in site["frames"]
            if frame["module"] == str(program) and frame["function"] != "_start"]


def advice(trace, *options):
    return re.findall(r"For whole stacks: (.*)\.", perf_leak("analyze", trace, *options).stdout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_shape_of_stack_is_whole(build, layout):
    compiler, *flags = LAYOUTS[layout]
    program = build("stack_shapes.c", *flags, compiler=compiler)
    record("trace", program, call_graph="dwarf,32768")
    report = analyze("trace")
    assert report["warnings"] == []
    for size, expected in SHAPES.items():
        site = site_of_size(report, size)
        assert (own_functions(site, program), site["stack_end"]) == (expected, "complete")

    frames = site_of_size(report, 1001)["frames"][:3] + [site_of_size(report, 1011)["frames"][2]]
    lines = [marked_line("stack_shapes.c", frame["function"]) for frame in frames]
    assert [frame["line"] for frame in frames] == lines
    printed = output_of("addr2line", "-e", program, *(frame["offset"] for frame in frames))
    assert list(map(int, re.findall(r"stack_shapes\.c:(\d+)", printed))) == lines

    on_other_stack = site_of_size(report, 1003)
    assert own_functions(on_other_stack, program) == ["leak", "on_signal"]
    assert (on_other_stack["complete"], on_other_stack["stack_end"]) == (False, "other-stack")
    assert own_functions(site_of_size(report, 1010), program) == ["leak", "in_coroutine"]


def test_jq_agrees_with_perf_script_and_names_its_leak():
    Path("numbers").write_text("1\n" * 50)
    record("trace", "jq", 'ltrimstr("x")', "numbers", call_graph="dwarf,4096",
           options=["-m", "128M"])
    report = analyze("trace")
    assert report["trace"]["lost_events"] == 0
    text = text_with_offsets("trace", "--no-inline")
    theirs = {site["id"]: site for site in analyze(stdin=text)["leaks_by_backtrace"]}
    ours = [site for site in report["leaks_by_backtrace"] if site["complete"]]
    assert ours
    for site in ours:
        assert theirs[site["id"]]["bytes"] == site["bytes"]

    need_leaking_jq()
    site = site_of_size(report, 24)
    assert (site["name"], site["blocks"], site["complete"]) == ("jv_invalid_with_msg", 50, True)
    wanted = ["jv_mem_alloc", "jv_invalid_with_msg", "jq_next", "__libc_start_main"]
    assert [name for name in functions(site) if name in wanted] == wanted


@needs_perfs_unwinder
def test_addresses_are_those_of_perf_script(build):
    record("trace", build("stack_shapes.c"), call_graph="dwarf,32768")
    report = analyze("trace")
    text = re.sub(r"(?m)^\t *\w+ (.*)\+0x(\w+)\)$", r"\t\2 \1)",
                  text_with_offsets("trace", "--no-inline"))
    for size in SHAPES:
        chain = re.search(rf"bytes={size:#x}\b.*?malloc_ret:[^\n]*\n(.*?)\n\n", text, re.DOTALL)[1]
        theirs = re.findall(r"^\s+(\w+) .*\((/.*)\)$", chain, re.MULTILINE)
        ours = [frame for frame in site_of_size(report, size)["frames"] if not frame["inlined"]]
        assert [frame["module"] for frame in ours] == [module for _, module in theirs]
        # perf does not step back from the first address, nor from a signal trampoline's.
        steps = [int(address, 16) - int(frame["offset"], 16)
                 for frame, (address, _) in zip(ours, theirs)]
        assert steps[0] == 1
        assert sum(map(abs, steps[1:])) <= (size == 1002)


@needs_perfs_unwinder
@pytest.mark.parametrize("call_graph", ["dwarf,32768", "fp"])
@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie")], ids=["pie", "no-pie"])
def test_ids_are_the_same_in_another_run_and_in_text(build, call_graph, flags):
    program = build("stack_shapes.c", "-fno-omit-frame-pointer", *flags)
    record("first", program, call_graph=call_graph)
    record("second", program, call_graph=call_graph)
    reports = [analyze("first"), analyze("second")] + [
        analyze(stdin=text_with_offsets("second", *options))
        for options in ([], ["--no-inline"])]
    sizes = [size for size in SHAPES if size != 1002]
    first, *others = [[site_of_size(report, size)["id"] for size in sizes] for report in reports]
    assert len(set(first)) == len(sizes)
    assert others == [first] * 3
    assert site_of_size(reports[0], 1002)["id"] == site_of_size(reports[1], 1002)["id"]


@pytest.mark.parametrize("call_graph", ["dwarf,16384", "fp"])
def test_a_stack_taken_inside_the_function_starts_at_its_caller(build, call_graph):
    """`probe` watches the returns of a pair at their `ret` instructions."""
    program = build("stack_shapes.c", "-fno-omit-frame-pointer")
    try:
        line = perf_leak("probe", "--exe", program, "--pair", "take_token:give_token").stdout
        line = re.sub(r"--call-graph \S+", f"--call-graph {call_graph}", line.strip())
        output_of("sh", "-c", f"{line} -N -m 16M --no-bpf-event -o trace -- {program}")
    finally:
        perf_leak("probe", "--remove")
    [site] = analyze("trace")["leaks_by_backtrace"]
    assert (functions(site)[:2], site["complete"]) == (["keep_token", "main"], True)

    text = text_with_offsets("trace")
    assert "caller=" in text
    [from_text] = analyze(stdin=text)["leaks_by_backtrace"]
    if IS_ARM64:
        assert functions(from_text)[0] == "keep_token"
    elif call_graph == "fp":
        # The chain skips the caller, of which the text then has only the address.
        assert functions(from_text)[:2] == [None, "main"]
    else:
        assert (from_text["id"], from_text["frames"][0]) == (
            site["id"], {**site["frames"][0], "file": None, "line": None})


def test_libraries_that_follow_each_other_at_one_address(build):
    plugins = [build("stack_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}",
                     f"-DFRAME={frame}") for name, size, frame in
               [("first", 4001, 200), ("other", 4002, 600)]]
    copies = [shutil.copy(plugin, Path(f"lib{i}.so").resolve()) for i, plugin in enumerate(plugins)]
    printed = record("trace", build("stack_loader.c"), *copies, *copies, call_graph="dwarf,16384")
    assert len(set(printed.split())) == 1
    report = analyze("trace")
    for name, size, library in zip(["first", "other"], [4001, 4002], copies):
        site = site_of_size(report, size)
        assert (site["blocks"], site["complete"]) == (2, True)
        assert own_functions(site, library) == [name, "on_load"]
        assert "main" in functions(site)
        assert any("/ld-" in frame["module"] for frame in site["frames"])
    assert report["trace"]["complete_stacks"] == 1


def test_a_constructor_before_main_has_a_whole_stack(build):
    plugin = build("stack_plugin.c", "-shared", "-fPIC", "-DNAME=first", "-DSIZE=4001",
                   "-DFRAME=200")
    record("trace", build("stack_loader.c", "-Wl,--no-as-needed", str(plugin)))
    site = site_in_trace("trace", 4001)
    assert (site["name"], site["stack_end"]) == ("first", "complete")


@not_on_arm64("a large frame has its return address at the near end")
def test_the_advised_snapshot_size_is_enough_and_no_more(build):
    program = build("stack_shapes.c")
    record("small", program, call_graph="dwarf,8192")
    site = site_in_trace("small", 1008)
    assert (functions(site), site["stack_end"]) == (["leak", "large_frame"], "snapshot-too-small")
    [text] = advice("small", "--size", 1008)
    assert text.endswith("record with --call-graph dwarf,20480")

    record("large", program, call_graph=text.split()[-1])
    assert site_in_trace("large", 1008)["complete"]
    assert advice("large", "--size", 1008) == []
    assert site_in_trace("large", 1012)["stack_end"] == "absent-page"
    assert "untouched page" in advice("large", "--size", 1012)[0]


def test_frame_pointers_suffice_where_they_exist(build):
    program = build("stack_shapes.c", "-fno-omit-frame-pointer")
    record("trace", program, call_graph="fp")
    site = site_in_trace("trace", 1007)
    assert (own_functions(site, program), site["complete"]) == (SHAPES[1007], True)


def test_garbage_in_a_frame_pointer_chain_does_not_split_a_site(build):
    record("trace", build("stack_oddities.c"), call_graph="fp")
    text = output_of("perf", "script", "-i", "trace")
    assert all(f"{i * 0x1234567:x} [unknown]" in text for i in range(1, 21))
    for report in analyze("trace"), analyze(stdin=text):
        site = site_of_size(report, 2002)
        assert (site["blocks"], site["stack_end"]) == (20, "left-code")
        assert functions(site) == ["with_frame_pointer"]
    assert advice("trace")[0].endswith("record with --call-graph dwarf")


def test_code_without_unwind_information_ends_a_stack(build):
    record("trace", build("stack_oddities.c"))
    site = site_in_trace("trace", 2002)
    assert (functions(site), site["stack_end"]) == (["with_frame_pointer"], "no-unwind-info")
    assert "-fasynchronous-unwind-tables" in advice("trace")[0]


def test_code_without_unwind_information_is_walked_by_its_frame_pointers(build):
    program = build("stack_shapes.c", "-g0", "-fno-asynchronous-unwind-tables",
                    "-fno-omit-frame-pointer")
    record("trace", program)
    report = analyze("trace")
    for size in 1001, 1002, 1005, 1007:
        site = site_of_size(report, size)
        assert (own_functions(site, program), site["complete"]) == (SHAPES[size], True)


def test_generated_code_is_named_by_its_perf_map(build):
    pid, page = record("trace", build("stack_oddities.c")).split()
    perf_map = Path(f"/tmp/perf-{pid}.map")
    perf_map.write_text(f"{int(page, 16) + 2:x} a stale\nnonsense\n{page} c JS:*render app.js:7\n")
    try:
        site = site_in_trace("trace", 2001)
        assert functions(site)[:3] == ["JS:*render app.js:7", "run_generated_code", "main"]
        assert site["complete"]
        text = output_of("perf", "script", "-i", "trace", "--no-inline")
        assert site_of_size(analyze(stdin=text), 2001)["frames"][0]["module"] == str(perf_map)
    finally:
        perf_map.unlink()
    assert functions(site_in_trace("trace", 2001))[:2] == [None, "run_generated_code"]


def test_the_summary_folds_recursion_and_drops_start_up(build):
    record("trace", build("stack_shapes.c"))

    def names(size):
        return [line.split("  ")[0] for line in printed_stack("trace", size)]

    assert names(1001) == ["leak", "plain", "main"]
    assert names(1005) == ["leak", "in_thread"]
    assert names(1006) == ["leak", "descend", "(recursion: 31 times in all)", "main"]
    assert names(1007) == ["leak", "ping", "pong",
                           "(recursion: the last 2 frames, 10 times in all)", "ping", "main"]
    *shown, folded, last = names(1013)[1:]
    assert (set(shown), last) == ({"left", "right"}, "main") and len(shown) < 5
    assert folded == f"(recursion: {17 - len(shown)} more calls like the last {len(shown)})"
    assert functions(site_in_trace("trace", 1001))[-2:] == ["__libc_start_main", "_start"]
