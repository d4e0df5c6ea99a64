"""One `hunt` on stock programs, given the pid that a user would give."""
import re
import subprocess

import pytest

from support.command import perf_leak
from support.recording import count_sleeps, wait_until
from support.servers import loaded_nginx, postgres, running
from support.skips import need_leaking_jq

pytestmark = [pytest.mark.stock, pytest.mark.usefixtures("uprobes")]


def first_screen(pid, *arguments, leaks):
    lines = perf_leak("hunt", "--pid", pid, "--fail-on", "leak", *arguments, timeout=300,
                      status=3 if leaks else 0).stdout.splitlines()
    assert len(lines) <= 40
    return lines


def first_finding(lines):
    return re.search(r"^#1 .*?\n\n", "\n".join(lines), re.M | re.S)[0]


def query(server, text):
    return server.run("psql", "-Atc", text).stdout.strip()


def test_jq():
    need_leaking_jq()
    with running("jq", 'ltrimstr("x")', stdin=subprocess.PIPE) as jq, running(
            "sh", "-c", "while seq 100; do sleep 0.05; done", stdout=jq.stdin):
        wait_until(lambda: count_sleeps(jq) > 25)
        lines = first_screen(jq.pid, "--contents", leaks=True)
    assert float(re.search(r"Traced for ([\d.]+) s", "".join(lines))[1]) < 20
    assert re.match(r"jq \(\d+\) leaks .*: it loses blocks made under jq_next\(\)", lines[0])
    assert "and 1 more" in first_finding(lines)
    assert re.search(r'under jq_next: .*\n +lost: .* there before; one holds "startswith\(\) req',
                     first_finding(lines))


def test_a_backend_that_prepares_statements_without_end():
    backends = "from pg_stat_activity where query like 'prepare%'"
    feed = 'while echo "prepare s$((n += 1)) as select * from pg_class;"; do sleep 0.004; done'
    with postgres() as server, running(*server.command("psql", "-q"),
                                       stdin=subprocess.PIPE) as client, running(
            "sh", "-c", feed, stdout=client.stdin):
        wait_until(lambda: query(server, f"select count(*) {backends} and query > 'prepare s5' "
                                         "and length(query) > 38") == "1")
        backend = query(server, f"select pid {backends}")
        lines = first_screen(server.pid, "--duration", "8s", leaks=True)
    assert re.match(rf"postgres \({server.pid}\b.* leaks .* PrepareQuery", lines[0])
    assert re.search(rf"under PrepareQuery: .*; in postgres \({backend}\)\n +held by ",
                     first_finding(lines))


def test_postgres_under_steady_load():
    with postgres() as server:
        assert server.run("pgbench", "--initialize").returncode == 0
        with running(*server.command("pgbench", "-c", "3", "--rate", "200", "-T", "600"),
                     stderr=subprocess.DEVNULL) as load:
            wait_until(lambda: int(query(server, "select count(*) from pgbench_history")) > 600)
            lines = first_screen(server.pid, leaks=False)
            assert load.poll() is None
    assert re.search("is steady|in shared memory", lines[0]), lines


def test_nginx_under_steady_load():
    with loaded_nginx() as (master, client):
        wait_until(lambda: count_sleeps(client) > 500)
        lines = first_screen(master.pid, "--duration", "8s", leaks=False)
        assert client.poll() is None
    assert lines[0].startswith(f"nginx ({master.pid}, ")
    assert int(re.search(r"([\d,]+) events", "".join(lines))[1].replace(",", "")) > 5000
    assert " is steady " in lines[0]
