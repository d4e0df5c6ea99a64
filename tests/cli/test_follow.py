"""The life of chosen blocks."""
import re

import pytest

from support import shapes
from support.command import analyze, perf_leak, site_in
from support.script import Script
from support.shapes import save


def story():
    script = Script()
    script.malloc(52, ["make", "main"], address=0xA0)
    script.malloc(99, ["other", "main"], address=0xB0)
    script.time = 0.5
    script.malloc(52, ["make", "main"], address=0xC0)
    script.realloc(0xA0, 300, ["grow", "main"], address=0xD0)
    script.time = 1
    script.free(0xD0, ["free", "discard", "main"])
    script.free(0xB0)
    return script


def follow(script, *arguments):
    """The lines of events, without their positions, times and sites."""
    text = perf_leak("follow", save(script), *arguments).stdout
    return re.findall(r"^line \d+  \S+ s  (.*?)(?:  site \w+)?$", text, re.MULTILINE)


FIRST = "alloc  #1  52 bytes at 0xa0  held 1"


def test_blocks_are_followed_through_realloc():
    assert follow(story(), "--size", 52) == [
        FIRST,
        "alloc  #2  52 bytes at 0xc0  held 2",
        "realloc  #1  52 bytes at 0xa0 -> 300 bytes at 0xd0  held 2",
        "free  #1  300 bytes at 0xd0  held 1",
    ]


def test_positions_stacks_and_the_total():
    script = story()
    text = perf_leak("follow", "--size", 52, stdin=str(script)).stdout
    lines = str(script).splitlines()
    events = [lines[int(number) - 1].split(":")[2] for number in re.findall(r"line (\d+)", text)]
    assert events == ["malloc_ret", "malloc_ret", "realloc_ret", "free"]
    assert re.findall(r"^ +(make|grow|discard|other) ", text, re.MULTILINE) == [
        "make", "make", "grow", "discard"]
    assert "  1.000000 s  free" in text
    assert text.endswith("2 followed, 1 resize, 1 released; still held: 1 (52 B).\n")


def test_by_site():
    site = site_in(analyze(save(story())), "make")["id"]
    assert follow(story(), "--site", site) == follow(story(), "--size", 52)


def test_by_an_address_that_realloc_gave():
    assert follow(story(), "--address", "0xd0") == [
        "realloc  #1  52 bytes at 0xa0 -> 300 bytes at 0xd0  held 1",
        "free  #1  300 bytes at 0xd0  held 0",
    ]


def test_a_missed_free_and_a_double_free():
    script = Script()
    script.malloc(52, address=0xA0)
    script.malloc(8, address=0xA0)
    script.free(0xA0)
    script.free(0xA0)
    assert follow(script, "--address", 0xA0) == [
        FIRST,
        "reused  #1  52 bytes at 0xa0, whose free is missing  held 0",
        "alloc  #2  8 bytes at 0xa0  held 1",
        "free  #2  8 bytes at 0xa0  held 0",
        "free  0xa0, which is not a live block of this trace  held 0",
    ]


def test_a_nested_call_is_one_allocation():
    script = Script()
    script.event("realloc", "oldmem=0x0 bytes=0x34")
    script.malloc(52, ["realloc", "main"], address=0xA0)
    script.returned("realloc", 0xA0, ["main"])
    script.free(0)
    assert follow(script, "--size", 52) == [FIRST]


def test_the_pieces_of_a_mapping():
    script = Script()
    shapes.mmap(script, 0x10000, 0x3000)
    shapes.munmap(script, 0x11000, 0x1000)
    shapes.munmap(script, 0x12000, 0x1000)
    assert follow(script, "--address", 0x12345) == [
        "map  #1  12288 bytes at 0x10000  held 1",
        "trim  #1  4096 bytes at 0x11000  held 2",
        "unmap  #1  4096 bytes at 0x12000  held 1",
    ]


def test_no_match_is_said():
    assert "No block" in perf_leak("follow", save(story()), "--size", 7).stdout


@pytest.mark.parametrize("arguments", [[], ["--size", 1, "--address", 2], ["--site", "xyz"],
                                       ["--address", "far"]])
def test_wrong_usage(arguments):
    assert perf_leak("follow", save(story()), *arguments, status=2).stdout == ""
