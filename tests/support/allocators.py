"""Starts a program of test-data on any of the allocators that a scan walks."""
import os

import pytest

from support.attaching import library, mimalloc_is_broken
from support.tracing import output_of

ALLOCATORS = ["glibc", "jemalloc", "tcmalloc", "mimalloc", "musl"]
JEMALLOC_NAMES = """malloc calloc realloc free aligned_alloc memalign posix_memalign valloc mallctl
    mallocx rallocx dallocx sdallocx malloc_conf""".split()
# Names another release of one, as in "mimalloc=/opt/lib/libmimalloc.so.3".
CHOSEN = dict([os.environ["PERF_LEAK_ALLOCATOR"].split("=")]
              if "PERF_LEAK_ALLOCATOR" in os.environ else [])


def installed(name):
    return output_of("gcc", f"-print-file-name={name}").strip()


def make_jemalloc(prefix):
    output_of("objcopy", *(f"--redefine-sym={name}={prefix}{name}" for name in JEMALLOC_NAMES),
              installed("libjemalloc_pic.a"), "libje.a")


def on_each(*names):
    return pytest.mark.parametrize("allocator", [name for name in names or ALLOCATORS
                                                 if name in CHOSEN or not CHOSEN])


def build_on(build, allocator, source, *flags):
    if allocator == "musl":
        return build(source, *flags, compiler="musl-gcc")
    if allocator == "glibc":
        return build(source, *flags)
    if allocator == "mimalloc" and source == "any_heap.c" and not CHOSEN and mimalloc_is_broken():
        pytest.skip("mimalloc 3.0 crashes in this program")
    path = CHOSEN.get(allocator) or library(allocator)
    return build(source, *flags, "-Wl,--no-as-needed", path, f"-Wl,-rpath,{os.path.dirname(path)}")
