"""What `probe --dry-run` makes of probe sets and options. None of this needs root."""
import json
from pathlib import Path

import pytest

from support.command import DATA, ROOT, perf_leak

ACQUIRE = {"name": "pool_take", "role": "acquire", "size": 3}
RELEASE = {"name": "pool_give", "role": "release", "handle": 2}


@pytest.fixture
def plan(build):
    def dry_run(*arguments, status=0):
        done = perf_leak(
            "probe", "--exe", build("handles.cc"), "--dry-run", *arguments, status=status
        )
        return done.stdout if status == 0 else done.stderr

    return dry_run


def write_set(*functions, **keys):
    """The first function is on line 2."""
    head = json.dumps({"resource": "pool", **keys})[:-1]
    rows = ",\n".join(map(json.dumps, functions))
    Path("set.json").write_text(f'{head}, "functions": [\n{rows}\n]}}\n')
    return "set.json"


def test_arguments_come_from_their_registers(plan):
    planned = plan("--probes", DATA / "probe-sets/pool.json")
    assert "size=%dx" in planned and "handle=%si" in planned and "failure=\\-1" in planned
    assert "/malloc " not in planned


def test_a_fixed_size_and_int_types(plan):
    acquire = {
        "name": "pool_take",
        "role": "acquire",
        "count": 2,
        "fixed_size": 64,
        "size_type": "int",
    }
    planned = plan("--probes", write_set(acquire, RELEASE, handle_type="int"))
    assert "count=%si:x32 size=\\64" in planned and "result=%ax:s32" in planned


def test_a_condition_is_recorded_with_the_call(plan):
    planned = plan("--probes", write_set({**ACQUIRE, "when": {"argument": 2, "in": [7]}}, RELEASE))
    assert "selector=%si:x32 size=%dx:x64 choice=\\7:x64 other_choice=\\7:x64" in planned


@pytest.mark.parametrize("keys", [{}, {"handle_type": "int"}, {"failure": -1}])
def test_the_roles_of_descriptors_need_a_set_of_descriptors(plan, keys):
    said = plan("--probes", write_set(ACQUIRE, {**RELEASE, "role": "close"}, **keys), status=1)
    assert 'the role close needs a set with "handle_type": "int" and "failure": -1' in said


def test_the_built_in_sets_are_in_the_users_form(plan):
    def places(planned):
        return {
            line.split()[1]
            for line in planned.splitlines()
            if "munmap" in line and "_ret" not in line
        }

    assert (
        places(plan("--probes", ROOT / "probes/mmap.json"))
        == places(plan("--probes", "mmap"))
        != set()
    )


@pytest.mark.parametrize("start, newline", [("\ufeff", "\n"), ("", "\r\n")])
def test_files_as_editors_save_them(plan, start, newline):
    original = DATA / "probe-sets/pool.json"
    Path("saved.json").write_bytes((start + original.read_text().replace("\n", newline)).encode())
    assert plan("--probes", "saved.json") == plan("--probes", original)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"role": "grab"}, '"role" must be'),
        ({"sise": 1}, 'unknown key "sise"'),
        ({"size": 7}, "from 1 to 6"),
        ({"size": "3"}, "from 1 to 6"),
        ({"count": 3}, "no other key"),
        ({"handle": 1}, 'takes no "handle"'),
        ({"role": "resize"}, 'needs "handle"'),
        ({"fixed_size": 8}, '"fixed_size" must be'),
        ({"symbols": []}, "list of names"),
        ({"name": "pool_give"}, "listed twice"),
        ({"role": "map"}, "cannot mix"),
        ({"optional": 1}, "true or false"),
        ({"when": 2}, '"when": an object is needed'),
        ({"when": {"argument": 2, "is": 1}}, 'unknown key "is"'),
        ({"when": {"argument": 3, "in": [1]}}, "no other key"),
        ({"when": {"in": [1]}}, '"argument" must be'),
        ({"when": {"argument": 2}}, "one or two whole numbers"),
        ({"when": {"argument": 2, "in": [1, 2, 3]}}, "one or two whole numbers"),
        ({"when": {"argument": 2, "in": [1, "2"]}}, "one or two whole numbers"),
        ({"when": {"argument": 2, "in": [-1]}}, "one or two whole numbers"),
        ({"role": "pipe", "out": 1}, 'takes no "size"'),
    ],
)
def test_a_mistake_in_a_function_has_its_line(plan, change, words):
    said = plan("--probes", write_set(RELEASE, {**ACQUIRE, **change}), status=1)
    assert "set.json: line 3, function 2" in said and words in said


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"version": 2}, "newer perf-leak"),
        ({"version": 2, "added_later": 1}, "newer perf-leak"),
        ({"version": "1"}, "the whole number 1, without quotes\n"),
        ({"version": 1.5}, "the whole number 1\n"),
        ({"version": 0}, "the whole number 1\n"),
        ({"resource": "two words"}, '"resource" must be'),
        ({"failure": "none"}, "whole number"),
        ({"module": "libnowhere.so*"}, "no module"),
        ({"colour": "red"}, 'unknown key "colour"'),
    ],
)
def test_a_mistake_in_the_set(plan, keys, words):
    assert words in plan("--probes", write_set(ACQUIRE, RELEASE, **keys), status=1)


def test_other_mistakes(plan):
    Path("broken.json").write_text('{\n  "resource": "pool",\n  "functions": [}\n')
    assert "broken.json: line 3, column 17" in plan("--probes", "broken.json", status=1)
    assert "one that releases" in plan("--probes", write_set(ACQUIRE), status=1)
    assert "neither a file nor a built-in" in plan("--probes", "mmmap", status=1)
    assert "no function `nothing_here`" in plan("--pair", "nothing_here:free", status=1)
    assert "two functions" in plan("--pair", "fopen", status=2)


def test_a_function_that_may_throw_never_gets_a_return_probe(build):
    Path("tail.cc").write_text(
        """#include <new>
        extern "C" void *make(unsigned long n) { return ::operator new(n); }
        extern "C" void unmake(void *p) { ::operator delete(p); }
        int main() {}"""
    )
    program = build(Path("tail.cc").resolve())
    arguments = ("probe", "--exe", program, "--dry-run", "--pair", "make:unmake")
    said = perf_leak(*arguments, status=1).stderr
    assert "--risk-crash" in said and "--force" not in said
    assert "\nr:" in perf_leak(*arguments, "--force").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ("probe",),
        ("probe", "--list", "--remove"),
        ("probe", "--pid", "x"),
        ("probe", "--list", "--dry-run"),
        ("record",),
        ("record", "--pid", "1", "--", "true"),
        ("record", "--duration", "soon", "--", "true"),
        ("record", "--call-graph", "lbr", "--", "true"),
        ("record", "--stack-size", "1M", "--", "true"),
    ],
    ids=" ".join,
)
def test_wrong_usage(arguments):
    assert perf_leak(*arguments, status=2).stdout == ""


TAIL_CALL = """#include <stdlib.h>
    #include <ucontext.h>
    void *make(size_t n) { SWITCH; return malloc(n); }
    void unmake(void *p) { free(p); }
    int main(void) {}"""


@pytest.mark.parametrize(
    "switch, status, words",
    [("", 0, "gets a return probe"), ("static ucontext_t c; swapcontext(&c, &c)", 1, "coroutines")],
)
def test_a_return_probe_is_never_used_silently(build, switch, status, words):
    Path("tail.c").write_text(TAIL_CALL.replace("SWITCH", switch))
    program = build(Path("tail.c").resolve())
    done = perf_leak("probe", "--exe", program, "--dry-run", "--pair", "make:unmake", status=status)
    assert words in done.stderr


def test_dlopen_never_gets_a_return_probe():
    done = perf_leak("probe", "--exe", "true", "--dry-run", "--pair", "dlopen:dlclose", status=None)
    assert "\nr:" not in done.stdout and (done.returncode == 0 or "--risk-crash" in done.stderr)


def test_a_compilers_copy_of_a_function_is_warned_of(build):
    Path("copy.c").write_text(
        """void *make(void) { return 0; }
        void unmake(void *p) {}
        void copy(void *p) __asm__("unmake.part.0");
        void copy(void *p) { *(char *)p = 0; }
        int main(void) {}"""
    )
    program = build(Path("copy.c").resolve())
    done = perf_leak("probe", "--exe", program, "--dry-run", "--pair", "make:unmake")
    assert "unmake.part.0" in done.stderr


@pytest.mark.parametrize("pair", ["malloc:malloc", "malloc:__libc_malloc"])
def test_a_pair_of_one_function_is_warned_of(pair):
    arguments = ("probe", "--exe", "true", "--dry-run", "--pair")
    assert "are the same function" in perf_leak(*arguments, pair).stderr
    assert "warning" not in perf_leak(*arguments, "malloc:free").stderr


OWN_ALLOCATOR = """#include <new>
    extern "C" void *__libc_malloc(unsigned long), __libc_free(void *);
    extern "C" void *PREFIXmalloc(unsigned long n) { CHECK; RETURN; }
    extern "C" void PREFIXfree(void *p) { __libc_free(p); }
    int main() { try { throw 1; } catch (int) {} }"""
THROW = "if (n > 1000) throw std::bad_alloc()"
OWN_RETURN, TAIL_JUMP = "void *volatile p = __libc_malloc(n); return p", "return __libc_malloc(n)"


@pytest.mark.parametrize("prefix, check, leaving, probe", [
    ("own_", THROW, OWN_RETURN, "p"),
    ("own_", "", OWN_RETURN, "p"),
    ("own_", THROW, TAIL_JUMP, None),
    ("own_", "", TAIL_JUMP, None),
    ("", THROW, OWN_RETURN, "p"),
    ("", THROW, TAIL_JUMP, None),
    ("", "", TAIL_JUMP, "r"),  # C's own malloc may not throw, and this one does not
])
@pytest.mark.parametrize("linking", [(), ("-fno-plt",), ("-static-libstdc++",)])
def test_one_rule_decides_for_allocators_too(build, prefix, check, leaving, probe, linking):
    source = OWN_ALLOCATOR.replace("PREFIX", prefix).replace("CHECK", check)
    Path("own.cc").write_text(source.replace("RETURN", leaving))
    arguments = ("probe", "--dry-run", "--exe", build(Path("own.cc").resolve(), *linking),
                 *["--allocator", "own:own_"] * bool(prefix))
    if not probe:
        assert "an exception" in perf_leak(*arguments, status=1).stderr
    planned = perf_leak(*arguments, *["--risk-crash"] * (not probe)).stdout
    kinds = {line[0] for line in planned.splitlines() if "/malloc_ret " in line}
    assert kinds == {probe or "r"}
