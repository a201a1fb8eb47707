"""Google credentials by each `method` that a dbt-bigquery target can have."""

import json
from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import google.auth
import httpx
from google.auth import exceptions, identity_pool, impersonated_credentials
from google.oauth2 import credentials as user
from google.oauth2 import service_account

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.remote import required
from trueup.core.errors import InputError, UnavailableError, suggest

# Drive is for tables that are spreadsheets, and the address for `session_user()`.
_SCOPES = [
    f"https://www.googleapis.com/auth/{scope}"
    for scope in ("bigquery", "cloud-platform", "drive", "userinfo.email")
]


def credentials(profile: Profile) -> Any:
    method = str(required(profile, "method"))
    where = f"target '{profile.target}' in {profile.file}"
    if method not in _METHODS:
        raise InputError(
            f"The method of {where} is {method}.{suggest(method, _METHODS)} "
            f"Choose from: {', '.join(_METHODS)}."
        )
    scopes = list(profile.options.get("scopes") or _SCOPES)
    try:
        found = _METHODS[method](profile, scopes)
    except (exceptions.GoogleAuthError, OSError, ValueError, TypeError, KeyError) as error:
        # Not its text, which can quote a key.
        reason = getattr(error, "strerror", None) or type(error).__name__
        step = "Run `gcloud auth application-default login`" if method == "oauth" else "Check them"
        raise InputError(
            f"Cannot load the {method} credentials of {where} ({reason}). {step}."
        ) from None
    if account := profile.options.get("impersonate_service_account"):
        impersonated: Any = impersonated_credentials.Credentials
        return impersonated(found, account, scopes)
    return found


def project(profile: Profile) -> str:
    """As in dbt, a target that names none has that of the default credentials, by any method."""
    return profile.database or _default_project() or str(required(profile, "project"))


@cache  # finding it can run gcloud
def _default_project() -> str | None:
    try:
        found: str | None = google.auth.default()[1]
    except exceptions.GoogleAuthError:
        return None
    return found


def key_file(profile: Profile) -> Path:
    return profile.folder / Path(required(profile, "keyfile")).expanduser()


def _from_key(key: dict[str, Any], scopes: Sequence[str]) -> Any:
    key = key | {"private_key": key["private_key"].replace("\\n", "\n")}
    kind: Any = service_account.Credentials
    return kind.from_service_account_info(key, scopes=scopes)


def _inline_key(profile: Profile, scopes: Sequence[str]) -> Any:
    key = required(profile, "keyfile_json")
    return _from_key(key if isinstance(key, dict) else json.loads(b64decode(key)), scopes)


def _tokens(profile: Profile, scopes: Sequence[str]) -> Any:
    required(profile, "token", "refresh_token")
    names = ("token", "refresh_token", "client_id", "client_secret", "token_uri")
    kind: Any = user.Credentials
    return kind(**{name: profile.options.get(name) for name in names}, scopes=scopes)


class _Entra:
    """Gives Google's token service the token of another identity provider."""

    def __init__(self, endpoint: dict[str, str]) -> None:
        self._url, self._form = endpoint["request_url"], endpoint["request_data"]

    def get_subject_token(self, context: object, request: object) -> str:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        try:
            answer = httpx.post(self._url, content=self._form, headers=headers, timeout=30)
            return str(answer.raise_for_status().json()["access_token"])
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
            raise UnavailableError(
                f"The identity provider gave no token ({type(error).__name__}). Check the "
                "target's token_endpoint."
            ) from None


def _federated(profile: Profile, scopes: Sequence[str]) -> Any:
    kind: Any = identity_pool.Credentials
    return kind(
        audience=required(profile, "workload_pool_provider_path"),
        subject_token_type="urn:ietf:params:oauth:token-type:jwt",
        subject_token_supplier=_Entra(required(profile, "token_endpoint")),
        service_account_impersonation_url=profile.options.get("service_account_impersonation_url"),
        scopes=scopes,
    )


_METHODS: dict[str, Callable[[Profile, Sequence[str]], Any]] = {
    "oauth": lambda _, scopes: google.auth.default(scopes=scopes)[0],
    "oauth-secrets": _tokens,
    "service-account": lambda p, scopes: _from_key(json.loads(key_file(p).read_bytes()), scopes),
    "service-account-json": _inline_key,
    "external-oauth-wif": _federated,
}
