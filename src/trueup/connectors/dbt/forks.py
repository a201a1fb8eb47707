"""Runs dbt's commands as forks of one process, since a start costs more than a short command."""

import atexit
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_SCRIPT = re.compile(rb"#!(/\S*python[\d.]*)\n.*from dbt\.cli\.main import", re.DOTALL)


def python_of(program: str) -> str | None:
    """The Python behind dbt's own script. None for a wrapper, or another kind of program."""
    with suppress(OSError), Path(program).open("rb") as file:
        if script := _SCRIPT.match(file.read(1000)):
            return os.fsdecode(script[1])
    return None


class _Server:
    """It ends when it has been idle for a while, or when this process does."""

    def __init__(self, python: str, program: str, adapter: str, shared: Mapping[str, str]) -> None:
        script = Path(__file__).with_name("fork_server.py")
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = subprocess.Popen(
                [python, script, str(theirs.fileno()), program, adapter],
                cwd="/",
                env=shared,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self.waiting = threading.Thread(target=self.process.wait, daemon=True)
        self.waiting.start()


_servers: dict[object, _Server] = {}  # at most one, by all that its imports may depend on
_lock = threading.Lock()


@atexit.register
def _stop() -> None:
    """Commands that are under way carry on."""
    while _servers:
        _, server = _servers.popitem()
        server.control.close()
        server.waiting.join(0.5)


def start_server(program: str, adapter: str, shared: Mapping[str, str]) -> _Server | None:
    """Returns at once, while dbt is being imported. None where dbt cannot be forked."""
    # Elsewhere, system libraries do not survive a fork.
    if sys.platform != "linux" or not (python := python_of(program)):
        return None
    key = program, Path(program).stat().st_ctime_ns, adapter, *sorted(shared.items())
    with _lock:
        if key not in _servers or not _servers[key].waiting.is_alive():
            _stop()
            _servers[key] = _Server(python, program, adapter, shared)
        return _servers[key]


def run_forked(
    command: Sequence[str],
    adapter: str,
    folder: Path,
    shared: Mapping[str, str],
    own: Mapping[str, str],
    timeout: float | None,
) -> tuple[int, bytes] | None:
    """The exit status and the output. None if nothing was run, and dbt must be started as usual.

    `own` is the part of the environment that differs between commands. Raises TimeoutError.
    """
    caller, theirs = socket.socketpair()
    with caller, theirs, tempfile.TemporaryFile() as output:
        caller.settimeout(timeout)
        try:
            if not (server := start_server(command[0], adapter, shared)):
                return None
            socket.send_fds(server.control, [b"."], [theirs.fileno(), output.fileno()])
            theirs.close()
            caller.sendall(json.dumps([command, str(folder), {**shared, **own}]).encode() + b"\n")
            if not caller.recv(1):
                return None
        except TimeoutError:
            raise
        except OSError:
            return None  # it has just ended, or dbt cannot be imported
        status = int(caller.recv(8) or -1)
        output.seek(0)
        return status, output.read()
