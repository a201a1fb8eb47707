"""Signs in to Snowflake as a dbt target says, and masks table values in its errors."""

import re
import time
from base64 import b64decode, encodebytes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import Any, cast

import httpx
import snowflake.connector
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from OpenSSL import crypto
from snowflake.connector import errors
from snowflake.connector.cursor import ResultMetadata

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.remote import required
from trueup.core.errors import InputError, QueryError, TrueupError, UnavailableError
from trueup.core.interfaces import Row

LOGIN_TIMEOUT = 30  # seconds, retries included
_BY_A_PERSON = 120  # seconds to answer a prompt on a phone or in a browser
_PEM = re.compile(rb"-----BEGIN ([A-Z ]*PRIVATE KEY)-----.+?-----END \1-----", re.DOTALL)
_CLIENT = ("oauth_client_id", "oauth_client_secret")
_AS_THEY_ARE = (
    *("user", "password", "database", "schema", "warehouse", "role", "host", "port", "protocol"),
    *("proxy_host", "proxy_port", "insecure_mode", "authenticator", "token"),
    *("workload_identity_provider", "workload_identity_entra_resource"),
)


def account(profile: Profile) -> str:
    return str(required(profile, "account")).replace("_", "-")  # it becomes part of a host name


def login_arguments(profile: Profile) -> dict[str, Any]:
    options = profile.options
    given = {key: options[key] for key in _AS_THEY_ARE if options.get(key)}
    given |= {"account": account(profile), "login_timeout": LOGIN_TIMEOUT}
    # Otherwise the driver asks each cloud's metadata address where it runs, for its telemetry.
    detection = options.get("platform_detection_timeout_seconds", 0.0)
    given["platform_detection_timeout_seconds"] = detection
    if options.get("private_key") or options.get("private_key_path"):
        given["private_key"] = _private_key(profile)
    if method := given.get("authenticator"):
        given |= {"client_store_temporary_credential": True, "client_request_mfa_token": True}
        if method == "jwt":
            given["authenticator"] = "oauth"
        elif method == "oauth" and all(map(options.get, _CLIENT)):
            given["token"] = _access_token(profile)
        elif method.lower() in ("externalbrowser", "username_password_mfa"):
            given["login_timeout"] = _BY_A_PERSON
    return given


def key_file(profile: Profile) -> Path:
    return profile.folder / Path(profile.options["private_key_path"]).expanduser()


def _private_key(profile: Profile) -> bytes:
    where = f"target '{profile.target}' in {profile.file}"
    text = profile.options.get("private_key")
    if text and profile.options.get("private_key_path"):
        raise InputError(f"Both private_key and private_key_path are in {where}. Remove one.")
    passphrase = str(profile.options.get("private_key_passphrase") or "").encode() or None
    try:
        if text and not text.startswith("-"):
            key = _opened(b64decode(text), passphrase)
        else:
            key = _opened(text.encode() if text else key_file(profile).read_bytes(), passphrase)
    except OSError as error:
        raise InputError(
            f"Cannot read {key_file(profile)}: {error.strerror}. Correct the path in {where}."
        ) from None
    except (ValueError, TypeError, UnsupportedAlgorithm, crypto.Error):
        raise InputError(
            f"The private key of {where} cannot be opened. Check it, and private_key_passphrase."
        ) from None
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _opened(key: bytes, passphrase: bytes | None) -> PrivateKeyTypes:
    """From PEM or DER. OpenSSL reads the legacy ciphers that `cryptography` no longer does."""
    pem = _PEM.search(key)
    load = serialization.load_pem_private_key if pem else serialization.load_der_private_key
    with suppress(ValueError, UnsupportedAlgorithm):
        return load(key, passphrase)
    label = b"ENCRYPTED PRIVATE KEY-----\n"
    text = pem[0] if pem else b"-----BEGIN " + label + encodebytes(key) + b"-----END " + label
    # Given no passphrase at all, OpenSSL would ask the terminal for one.
    opened = crypto.load_privatekey(crypto.FILETYPE_PEM, text, passphrase or b"")
    return cast(PrivateKeyTypes, opened.to_cryptography_key())


def _access_token(profile: Profile) -> str:
    """With a client's id and secret, the target's token is one to refresh with."""
    options = profile.options
    host = options.get("host") or f"{account(profile)}.snowflakecomputing.com"
    url = f"{options.get('protocol') or 'https'}://{host}:{options.get('port') or 443}"
    try:
        answer = httpx.post(
            f"{url}/oauth/token-request",
            auth=(options["oauth_client_id"], options["oauth_client_secret"]),
            data={"grant_type": "refresh_token", "refresh_token": required(profile, "token")},
            timeout=LOGIN_TIMEOUT,
        )
        return str(answer.raise_for_status().json()["access_token"])
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
        raise UnavailableError(
            f"{url} gave no access token ({type(error).__name__}). The refresh token of target "
            f"'{profile.target}' in {profile.file} may have expired: authorise the client again."
        ) from None


_CANCELLED, _NO_WAREHOUSE, _LOCKED, _TIMED_OUT = 604, 606, 625, 630
_OVER_QUOTA, _NO_DATABASE, _UNREADABLE_VALUE = 90073, 90105, 252005
_SESSION_ERRORS = range(390_000, 391_000)
_NOT_THERE = (2003, 2043)  # or not this role's to see
_PREFIX = re.compile(r"^\d{6}(?: \(\w+\))?: (?:[\da-f-]{36}: )?")


class TimedOutError(UnavailableError):
    pass


class MissingError(QueryError):
    pass


class Session:
    def __init__(self, profile: Profile, tag: str, settings: Mapping[str, object]) -> None:
        self._profile = profile
        self._settings = {
            "QUERY_TAG": tag,
            "MULTI_STATEMENT_COUNT": 1,
            "ABORT_DETACHED_QUERY": True,
            **settings,
        }
        self._connection: snowflake.connector.SnowflakeConnection | None = None

    def connect(self) -> snowflake.connector.SnowflakeConnection:
        if self._connection is None:
            profile = self._profile
            try:
                self._connection = snowflake.connector.connect(
                    **login_arguments(profile),
                    application="trueup",
                    autocommit=True,
                    session_parameters=dict(self._settings),
                )
            except (errors.Error, OSError, ValueError) as error:
                raise UnavailableError(
                    f"Cannot connect to {identity(profile)}: {_reason(error, profile)}. Check the "
                    f"account and credentials of target '{profile.target}' in {profile.file}."
                ) from None
        return self._connection

    def rows(self, sql: str, seconds: float = 0) -> list[Row]:
        with self._cursor(seconds) as cursor:
            return list(cursor.execute(sql, timeout=ceil(seconds)).fetchall())

    def records(self, sql: str, seconds: float = 0) -> list[dict[str, Any]]:
        """For SHOW, which gains columns from release to release."""
        with self._cursor(seconds) as cursor:
            rows = cursor.execute(sql, timeout=ceil(seconds)).fetchall()
            names = [column.name.lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def describe(self, sql: str, seconds: float) -> list[ResultMetadata]:
        with self._cursor(seconds) as cursor:
            return list(cursor.describe(sql, timeout=ceil(seconds)))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(errors.Error):
                connection.close(retry=False)

    @contextmanager
    def _cursor(self, seconds: float) -> Iterator[Any]:
        connection, start = self.connect(), time.monotonic()
        try:
            with connection.cursor() as cursor:
                yield cursor
        except (errors.Error, OSError) as error:
            raise self._failure(error, 0 < seconds <= time.monotonic() - start) from None

    def _failure(self, error: Exception, is_late: bool) -> TrueupError:
        profile, number = self._profile, getattr(error, "errno", None)
        state, reason = getattr(error, "sqlstate", None) or "n/a", _reason(error, profile)
        # The driver's time-out and a person's cancellation have the same number.
        if number == _TIMED_OUT or (number == _CANCELLED and is_late):
            return TimedOutError(f"{identity(profile)} stopped a statement: {reason}. Try again.")
        if number == _LOCKED:
            return UnavailableError(
                f"Another session holds a lock on {identity(profile)} that the step needs, so it "
                "was rolled back. Let that session finish."
            )
        if number == _NO_WAREHOUSE:
            return no_warehouse(profile)
        if number == _NO_DATABASE:
            return InputError(
                f"The role of target '{profile.target}' in {profile.file} cannot use its database. "
                "Check `database`, and grant the role usage on it."
            )
        if number == _OVER_QUOTA or state.startswith("57"):  # SQL's class for an intervention
            return UnavailableError(
                f"{identity(profile)} did not run a statement to its end: {reason}. Check the "
                "warehouse and its resource monitor, and try again."
            )
        if number == _UNREADABLE_VALUE:  # such as a date after the year 9999
            return QueryError(reason)
        is_lost = state == "n/a" or state.startswith("08") or number in _SESSION_ERRORS
        if is_lost or not isinstance(error, errors.DatabaseError):
            self.close()
            return UnavailableError(
                f"Lost the connection to {identity(profile)}: {reason}. Try again."
            )
        return MissingError(reason) if number in _NOT_THERE else QueryError(reason)


def identity(profile: Profile) -> str:
    return f"snowflake://{account(profile)}/{required(profile, 'database')}".lower()


def no_warehouse(profile: Profile) -> InputError:
    return InputError(
        f"Target '{profile.target}' in {profile.file} has no warehouse to run queries on. Set "
        "`warehouse`, and grant the role usage on it."
    )


def _reason(error: Exception, profile: Profile) -> str:
    return profile.safe(_PREFIX.sub("", str(error))).rstrip(".")
