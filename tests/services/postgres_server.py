"""A throwaway PostgreSQL server on loopback, with password authentication."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Database:
    host: str
    port: int
    user: str
    password: str
    dbname: str
    restart: Callable[[], None] | None = None  # as after a crash: no shutdown, then recovery

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{self.dbname}"


def find_binaries() -> Path | None:
    """The folder that holds the server's programs. Debian keeps it off PATH."""
    folders = []
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        folders.append(Path(answer.stdout.strip()))
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    # pg_config also comes with the client library alone, so look for the programs themselves.
    return next((f for f in folders if (f / "initdb").exists() and (f / "pg_ctl").exists()), None)


@contextmanager
def running_server() -> Iterator[Database]:
    """Starts a server and yields its maintenance database, as a superuser."""
    binaries = find_binaries()
    if binaries is None:
        raise RuntimeError("PostgreSQL is not installed. `make test-services` installs it.")
    server = Database("127.0.0.1", _free_port(), "trueup", secrets.token_hex(12), "postgres")
    # PostgreSQL refuses to run as root, and its user can enter neither pytest's temporary
    # folders nor, perhaps, root's TMPDIR.
    owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="trueup-pg-", dir="/tmp" if owner else None) as name:
        home = Path(name)
        (home / "password").write_text(server.password)
        if owner:
            for path in (home, home / "password"):
                os.chown(path, owner.pw_uid, owner.pw_gid)

        def run(program: str, *arguments: str) -> None:
            done = subprocess.run(
                [binaries / program, "--pgdata=data", *arguments],
                cwd=home,
                user=owner.pw_uid if owner else None,
                group=owner.pw_gid if owner else None,
                env={**os.environ, "LC_ALL": "C"},
                capture_output=True,
                text=True,
            )
            if done.returncode:
                log = "".join(path.read_text() for path in home.glob("log"))
                raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{log}")

        login = (f"--username={server.user}", "--pwfile=password", "--auth=scram-sha-256")
        run("initdb", *login, "--encoding=UTF8", "--no-sync")
        with (home / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '{server.host}'\nport = {server.port}\n"
                "unix_socket_directories = ''\ntimezone = 'UTC'\nfsync = off\n"
            )
        run("pg_ctl", "--wait", "--log=log", "start")

        def restart() -> None:
            run("pg_ctl", "--wait", "--log=log", "--mode=immediate", "restart")

        try:
            yield replace(server, restart=restart)
        finally:
            run("pg_ctl", "--mode=immediate", "stop")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


if __name__ == "__main__":
    raise SystemExit(0 if find_binaries() else 1)
