"""The project builds from its released sources, and what it installs works on its own."""
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import DATA, IS_SANITIZED, ROOT
from support.tracing import output_of


@pytest.mark.skipif(IS_SANITIZED, reason="it makes a build of its own")
@pytest.mark.packages
def test_a_release_archive_builds_and_installs(tmp_path):
    shutil.copytree(ROOT, "checkout", ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in ["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "all"]:
        output_of("git", "-C", "checkout", *arguments)
    output_of("meson", "setup", "first", "checkout")
    output_of("meson", "dist", "-C", "first", "--no-tests", "--formats", "gztar")
    [archive] = Path("first/meson-dist").glob("*.tar.gz")
    shutil.unpack_archive(archive, "unpacked")
    [source] = Path("unpacked").iterdir()

    prefix = tmp_path / "prefix"
    output_of("meson", "setup", "second", source, "--prefix", prefix, "-Dtests=disabled",
              "--buildtype=plain")
    output_of("meson", "install", "-C", "second")
    for folder in "checkout", "first", "unpacked", "second":
        shutil.rmtree(folder)

    command = prefix / "bin/perf-leak"
    assert "jv_invalid_with_msg" in output_of(command, "analyze", DATA / "recordings/jq.txt.gz")
    planned = output_of(command, "probe", "--exe", "true", "--dry-run", stdin=subprocess.DEVNULL)
    assert "/malloc_ret " in planned
    assert not list(prefix.rglob("*.h")) and not list(prefix.rglob("*.a"))


def test_the_benchmark_starts_with_the_standard_library_alone():
    done = subprocess.run([sys.executable, "-B", "-S", ROOT / "scripts/bench", "--help"],
                          capture_output=True, text=True)
    assert done.returncode == 0 and "usage" in done.stdout, done.stderr
