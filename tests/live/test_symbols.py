"""Functions, lines, inlined calls and types, from each compiler and kind of debug information."""
import re
import shutil
from pathlib import Path

import pytest

from support.command import DATA, analyze, functions
from support.stacks import marked_line, printed_stack, record, site_in_trace, site_of_size
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("perf")


def calls_in(site, source):
    return [(frame["function"], frame["line"], frame["inlined"]) for frame in site["frames"]
            if frame["file"] == str(DATA / "programs" / source)]


@pytest.mark.parametrize("command", [
    "g++ -gdwarf-4", "g++ -gdwarf-5 -gz", "g++ -gsplit-dwarf",
    "clang++ -gdwarf-4", "clang++ -gdwarf-5 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections",
    "clang++ -gsplit-dwarf",
])
def test_cxx_lines_inside_inlined_functions(build, command):
    source = "stack_inlined.cc"
    compiler, *flags = command.split()
    record("trace", build(source, "-fomit-frame-pointer", *flags, compiler=compiler))
    report = analyze("trace")
    site = site_of_size(report, 3001)
    assert functions(site)[0] == "operator new"
    assert calls_in(site, source) == [
        ("store::make<store::Entry>", marked_line(source, "make"), True),
        ("store::Cache::add", marked_line(source, "add"), True),
        ("store::Cache::refill", marked_line(source, "refill"), False),
        ("main", marked_line(source, "main"), False),
    ]
    assert site["name"] == "store::make<store::Entry>"
    assert site["type_candidates"] == ["struct store::Entry"]

    # A tree's node has 32 bytes of links and the key before the value.
    assert site_of_size(report, 3040)["name"] == "store::Cache::index"
    first, hidden, entry, *rest = printed_stack("trace", 3040)
    assert first.startswith("operator new") and re.fullmatch(r"\.\.\. \d+ library frames", hidden)
    assert entry.startswith("std::map<>::operator[]  stl_map.h:")
    assert rest[0] == f"store::Cache::index  {source}:{marked_line(source, 'index')}"
    assert printed_stack("trace", 3002)[-1].startswith("store::work ")


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
@pytest.mark.stock
def test_rust(mangling):
    source = "stack_inlined.rs"
    rustc = shutil.which("rustc", path="/usr/bin") or "rustc"
    output_of(rustc, "-O", "-g", *mangling, DATA / "programs" / source, "-o", "program")
    record("trace", "./program")
    site = site_in_trace("trace", 3001)
    assert calls_in(site, source) == [
        ("stack_inlined::store::make", marked_line(source, "make"), True),
        ("stack_inlined::store::refill", marked_line(source, "refill"), False),
        ("stack_inlined::main", marked_line(source, "main"), False),
    ]
    assert (site["name"], site["complete"]) == ("stack_inlined::store::make", True)
    assert site["type_candidates"] == ["struct stack_inlined::store::Entry"]
    assert printed_stack("trace", 3001)[-1].startswith("stack_inlined::main ")


@pytest.mark.parametrize("command", ["gcc", "gcc -flto", "clang", "clang -flto -fuse-ld=lld"])
def test_sites_are_named_past_wrappers_and_get_type_candidates(build, command):
    compiler, *flags = command.split()
    record("trace", build("stack_types.c", *flags, compiler=compiler))
    report = analyze("trace")

    def described(size):
        site = site_of_size(report, size)
        return site["name"], site["type_candidates"]

    assert described(88) == ("open_session", ["struct session", "struct a_decoy"])
    assert described(104) == ("add_row", ["row"])
    assert described(96) == ("copy_name", [])
    assert "open_log" in [site["name"] for site in report["leaks_by_backtrace"]]


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie"), ("-fuse-ld=lld",)],
                         ids=["pie", "no-pie", "lld"])
def test_addr2line_accepts_a_stripped_frame(build, flags):
    program = build("stack_shapes.c", *flags)
    output_of("strip", program, "-o", "stripped")
    record("trace", Path("stripped").resolve())
    lines = printed_stack("trace", 1001)[:3]
    offsets = [re.fullmatch(r"stripped\+(0x\w+)", line)[1] for line in lines]
    printed = output_of("addr2line", "-fs", "-e", program, *offsets).split()
    assert printed == [word for name in ["leak", "plain", "main"] for word in
                       [name, f"stack_shapes.c:{marked_line('stack_shapes.c', name)}"]]
