"""Why a test may not apply. Apart from tracing.py, which the benchmark uses without pytest."""
import shutil

import pytest

from support.tracing import IS_ARM64, output_of


def not_on_arm64(reason):
    return pytest.mark.skipif(IS_ARM64, reason=f"on arm64, {reason}")


def need_leaking_jq():
    if not shutil.which("jq") or output_of("jq", "--version").strip() != "jq-1.6":
        pytest.skip("only jq 1.6 has the leak")
