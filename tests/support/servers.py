"""Debian's nginx and PostgreSQL, on Unix sockets in a folder of their own."""
import contextlib
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.recording import wait_until

NGINX_CONFIGURATION = """daemon off; pid {0}/pid; error_log stderr; worker_processes 2; events {{}}
http {{ access_log off; server {{ listen unix:{0}/socket; root {0}; }} }}"""
NGINX_CLIENT = """
import socket, sys, time
while True:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(sys.argv[1])
        server.sendall(b"GET /page HTTP/1.0\\r\\n\\r\\n")
        assert b" 200 " in server.recv(4096)
    time.sleep(0.001)
"""
# It is ready once every cache has had time to fill.
NUMBERED_CLIENT = """
import itertools, socket, sys, time
for number in itertools.count():
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(sys.argv[1])
        server.sendall(b"GET /%d HTTP/1.0\\r\\n\\r\\n" % number)
        assert b" 200 " in server.makefile("rb").read()
    if number == 1000:
        print("ready", flush=True)
    time.sleep(0.002)
"""


@contextlib.contextmanager
def running(*command, ending=signal.SIGKILL, stdout=subprocess.DEVNULL, **options):
    with subprocess.Popen(list(map(str, command)), stdout=stdout, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(ending)


@contextlib.contextmanager
def open_folder():
    """Their workers are not root, and cannot enter pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextlib.contextmanager
def loaded_nginx():
    """Yields the master, and the client that keeps its workers busy."""
    program = shutil.which("nginx") or pytest.skip("nginx is not installed")
    with open_folder() as folder:
        (folder / "page").write_text("hello\n")
        (folder / "conf").write_text(NGINX_CONFIGURATION.format(folder))
        with running(program, "-c", folder / "conf", ending=signal.SIGTERM) as master:
            wait_until((folder / "pid").exists)
            with running(sys.executable, "-c", NGINX_CLIENT, folder / "socket") as client:
                yield master, client


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.pid = programs, folder, None
        account = pwd.getpwnam("nobody")
        self.as_owner = {"user": account.pw_uid, "group": account.pw_gid, "cwd": folder}

    def command(self, name, *arguments):
        return [self.programs / name, "-h", self.folder, "-U", "nobody", *arguments, "postgres"]

    def run(self, name, *arguments):
        return subprocess.run(self.command(name, *arguments), capture_output=True, text=True)


@contextlib.contextmanager
def postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not found:
        pytest.skip("PostgreSQL is not installed")
    with open_folder() as folder:
        server = Postgres(found[-1].parent, folder)
        shutil.chown(folder, "nobody")
        subprocess.run([server.programs / "initdb", "-N", "--locale=C", "-A", "trust", "data"],
                       check=True, stdout=subprocess.DEVNULL, **server.as_owner)
        # A vacuum that a scan happened to meet would be one more thing that is undecided.
        with running(found[-1], "-D", "data", "-k", folder, "-h", "", "-F", "--autovacuum=off",
                     ending=signal.SIGQUIT, stderr=subprocess.DEVNULL,
                     **server.as_owner) as postmaster:
            server.pid = postmaster.pid
            wait_until(lambda: server.run("psql", "-c", "select 1").returncode == 0)
            yield server
