"""The interpreters to test: Debian's, or those under $PERF_LEAK_PYTHONS, which its tier fills."""
import functools
import os
import subprocess
from pathlib import Path

import pytest

from support.command import DATA
from support.tracing import output_of

PROGRAMS = DATA / "programs/python"
FOLDER = os.environ.get("PERF_LEAK_PYTHONS")


def interpreters(kind):
    return sorted(Path(FOLDER).glob(f"{kind}-*/bin/python")) if FOLDER else []


def on_each(pythons):
    return pytest.mark.parametrize("python", pythons, ids=lambda path: path.parents[1].name)


on_each_python = on_each(interpreters("known") or [Path("/usr/bin/python3")])


@functools.cache
def setting(python, name):
    script = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return output_of(python, "-c", script).strip()


def with_extension(build, python):
    """The environment in which it can import `forgetful`."""
    built = build("python/forgetful.c", "-shared", "-fPIC", "-I", setting(python, "INCLUDEPY"))
    Path("forgetful.so").symlink_to(built)
    return {"PYTHONPATH": os.getcwd()}


def needs_module(python, name):
    if subprocess.run([python, "-c", f"import {name}"], capture_output=True).returncode != 0:
        pytest.skip(f"{python} lacks {name}")


def line_with(program, text):
    [number] = [number for number, line in enumerate(program.read_text().splitlines(), 1)
                if text in line]
    return number


def python_frames(frames):
    return [(frame["function"], Path(frame["file"]).name, frame["line"])
            for frame in frames if frame.get("language") == "python"]
