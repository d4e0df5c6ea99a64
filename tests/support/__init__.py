import pytest

pytest.register_assert_rewrite("support.command", "support.recording", "support.tracing")
