"""Real PostgreSQL behind a relay, for Amazon's own driver and dbt-redshift to connect to.

The relay passes each statement through `redshift_sql`. It does not imitate Redshift's isolation
levels, its disregard for trailing spaces, or its folding of quoted names.
"""

import socket
import socketserver
import struct
import threading
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import psycopg
from scramp import ScramClient
from services.redshift_sql import UnsupportedError, for_postgres

_SUPER = 4000  # Redshift's number for the type
_OPTIONS = (
    b"-c standard_conforming_strings=off -c escape_string_warning=off "  # as in PostgreSQL 8.0
    b"-c jit=off -c enable_nestloop=off"
)


def start(server, dbname):
    """Makes the database. Gives it as it is reached directly, and the port of the relay."""
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute(f"create database {dbname}")
    database = replace(server, dbname=dbname)
    with psycopg.connect(database.url, autocommit=True) as admin:
        admin.execute(Path(__file__).with_name("redshift_objects.sql").read_text())
    relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay)
    relay.daemon_threads, relay.behind = True, (server.host, server.port)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    return database, relay.server_address[1]


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with socket.create_connection(self.server.behind) as behind, suppress(OSError):
            behind.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            behind.sendall(_framed(b"", _startup(_body(self.rfile))))
            answers = behind.makefile("rb")
            self._log_in(behind, answers)
            threading.Thread(target=self._answer, args=(answers,), daemon=True).start()
            while kind := self.rfile.read(1):
                body = _body(self.rfile)
                if kind == b"P":  # Parse: a name, the statement, and its parameters' types
                    name, sql, rest = body.split(b"\0", 2)
                    body = b"\0".join((name, _statement(sql), rest))
                behind.sendall(_framed(kind, body))
            behind.shutdown(socket.SHUT_RDWR)

    def _log_in(self, behind, answers):
        """Redshift has no SCRAM, so the relay asks for the password and proves it to the server."""

        def receive(stream):
            stream.read(1)
            return _body(stream)

        receive(answers)
        self.request.sendall(_framed(b"R", struct.pack("!i", 3)))
        scram = ScramClient(["SCRAM-SHA-256"], "user", receive(self.rfile)[:-1].decode())
        first = scram.get_client_first().encode()
        behind.sendall(_framed(b"p", b"SCRAM-SHA-256\0" + struct.pack("!i", len(first)) + first))
        scram.set_server_first(receive(answers)[4:].decode())
        behind.sendall(_framed(b"p", scram.get_client_final().encode()))
        if answers.peek(1)[:1] == b"R":  # else an error, which is passed on
            receive(answers)

    def _answer(self, answers):
        with suppress(OSError, ValueError), answers:
            while kind := answers.read(1):
                body = _body(answers)
                if kind == b"S" and body.startswith(b"server_version\0"):
                    body = b"server_version\0" + b"8.0.2\0"
                self.request.sendall(_framed(kind, _description(body) if kind == b"T" else body))
            self.request.shutdown(socket.SHUT_RDWR)


def _body(stream):
    return stream.read(int.from_bytes(stream.read(4)) - 4)


def _framed(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


def _startup(body):
    """PostgreSQL would take the driver's own parameters for settings that it lacks."""
    words = body[4:].split(b"\0")
    given = dict(zip(words[::2], words[1::2], strict=False))
    kept = {key: given[key] for key in (b"user", b"database", b"application_name") if key in given}
    pairs = (key + b"\0" + value + b"\0" for key, value in (kept | {b"options": _OPTIONS}).items())
    return body[:4] + b"".join(pairs) + b"\0"


def _description(body):
    """SUPER is kept as jsonb."""
    fields, at = bytearray(body), 2
    for _ in range(int.from_bytes(body[:2])):
        at = body.index(b"\0", at) + 1
        if struct.unpack_from("!i", body, at + 6) == (3802,):
            struct.pack_into("!i", fields, at + 6, _SUPER)
        at += 18
    return bytes(fields)


@lru_cache(maxsize=2048)
def _statement(sql):
    try:
        return for_postgres(sql.decode()).encode()
    except UnsupportedError as error:
        print(f"Redshift does not support {error}:\n{sql.decode()}")
        return f"do $$ begin raise 'Redshift does not support {error}'; end $$".encode()
