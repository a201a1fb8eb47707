"""A connection to Redshift, and its errors without table values."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redshift_connector
from redshift_connector.error import Error

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.redshift.login import address, arguments
from trueup.core.errors import QueryError, TrueupError, UnavailableError
from trueup.core.interfaces import Row
from trueup.sql.build import lit

CANCELLED = "57014"
_DEADLOCK, _ISOLATION_VIOLATED = "40P01", "1023"


class ServerError(QueryError):
    def __init__(self, reason: str, code: str) -> None:
        super().__init__(reason)
        self.code = code  # the SQLSTATE


def identity(profile: Profile) -> str:
    return "redshift://{}:{}/{}".format(*address(profile))


def quoted(text: str) -> str:
    return lit(text).sql("redshift")


class Session:
    def __init__(self, profile: Profile, silence: float | None = None) -> None:
        """`silence` is the longest that the server may send nothing, in seconds."""
        self._profile, self._milliseconds = profile, 0
        given = arguments(profile) | {"timeout": silence, "application_name": "trueup"}
        try:
            # A prepared statement would outlive the table that dbt has since replaced.
            self._connection = redshift_connector.connect(**given, max_prepared_statements=0)
        except Exception as error:  # the driver lets those of boto3 and its plugins through
            raise UnavailableError(
                f"Cannot connect to {identity(profile)}: {self._reason(error)}. Check that it is "
                f"up, and the host and login of target '{profile.target}' in {profile.file}."
            ) from None
        self._connection.autocommit = True
        self.is_open = True
        if role := profile.options.get("role"):
            self.run(f"set role {role}")  # as dbt writes it
        for setting, value in (
            ("query_group", profile.options.get("query_group")),
            ("timezone", profile.zone),
        ):
            if value:
                self.run(f"set {setting} to {quoted(str(value))}")

    def run(self, sql: str) -> list[Row]:
        cursor = self._execute(sql)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def fields(self, sql: str) -> list[tuple[str, int, int]]:
        """The name, type and type modifier of each column. `description` lacks the last."""
        fields = self._execute(sql).ps["row_desc"]
        return [(f["label"].decode(), f["type_oid"], f["type_modifier"]) for f in fields]

    def limit(self, seconds: float) -> None:
        """For each later statement, its wait in a queue or for a lock included."""
        milliseconds = max(1, int(min(seconds * 1000, 2**31 - 1)))
        if milliseconds != self._milliseconds:
            self.run(f"set statement_timeout to {milliseconds}")
            self._milliseconds = milliseconds

    @contextmanager
    def read_only(self) -> Iterator[None]:
        self.run("begin read only")
        try:
            yield
        except TrueupError:
            self._roll_back()
            raise
        except BaseException:  # an answer may be half read
            self.close()
            raise
        self._roll_back()

    def close(self) -> None:
        self.is_open = False
        with suppress(Error, OSError):
            self._connection.close()

    def _roll_back(self) -> None:
        if self.is_open:
            self.run("rollback")

    def _execute(self, sql: str) -> Any:
        try:
            return self._connection.cursor().execute(f"{sql}\n/* trueup */")
        except (Error, OSError) as error:
            said, reason = _fields(error), self._reason(error)
        where = identity(self._profile)
        if not said or said.get("S") == "FATAL":
            self.close()
            raise UnavailableError(f"Lost the connection to {where}: {reason}. Try again.")
        if said["C"] == _DEADLOCK or said.get("M") == _ISOLATION_VIOLATED:
            raise UnavailableError(f"Another transaction on {where} got in the way. Try again.")
        raise ServerError(reason, said["C"])

    def _reason(self, error: Exception) -> str:
        # The detail is where values get quoted.
        return self._profile.safe(_fields(error).get("M") or error, 500).partition("\n")[0]


def _fields(error: Exception) -> dict[str, str]:
    """Those of the server's error message. Empty for an error of the driver's own."""
    return error.args[0] if error.args and isinstance(error.args[0], dict) else {}
