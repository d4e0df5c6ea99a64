"""The traces of programs with known answers (programs/hunts), live or from the corpus."""
import subprocess
from pathlib import Path

import pytest

from support.command import DATA, analyze, perf_leak

CORPUS = DATA / "corpus"


def from_corpus(case):
    """The arguments that analyze it without this machine's files."""
    Path(case).mkdir()
    subprocess.run(["tar", "-xf", CORPUS / f"files/{case}.tar.xz", "-C", case], check=True)
    return CORPUS / f"traces/{case}.data.xz", "--symfs", case


class Hunt:
    def __init__(self, *trace):
        self.report = analyze(*trace)
        self.findings = self.report["findings"]
        self.leaks = [finding for finding in self.findings if finding["verdict"] == "leak"]
        self.text = perf_leak("analyze", *trace, "--fail-on", "leak",
                              status=3 if self.leaks else 0).stdout
        self.words = " ".join(self.text.split())
        assert len(self.text.splitlines()) <= 45

    def assert_steady(self, leak, size):
        """All its blocks leaked, at an even pace."""
        assert leak["smallest"] == leak["largest"] == size, self.text
        pace = leak["blocks"] * size / self.report["trace"]["duration"]
        assert leak["bytes_per_second"] == pytest.approx(pace, rel=0.2)
