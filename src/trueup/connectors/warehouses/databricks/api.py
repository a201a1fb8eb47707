"""A Databricks workspace's REST API, signed in as a dbt-databricks profile says."""

import time
from base64 import b64encode
from typing import Any
from urllib.parse import parse_qs, urlsplit

import httpx

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.http import Api, ApiError, is_url
from trueup.connectors.warehouses.databricks import logins
from trueup.connectors.warehouses.metered import TAG
from trueup.connectors.warehouses.remote import required
from trueup.core.connection_settings import Endpoint
from trueup.core.errors import InputError, UnavailableError

_PATIENCE = Endpoint(timeout=60, budget=150)  # for one call, with its repeats


class Workspace:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._where = f"target '{profile.target}' in {profile.file}"
        host = str(required(profile, "host"))
        address = host if "://" in host else f"https://{host}"
        if not is_url(address):
            raise InputError(f"The host of {self._where} is no HTTPS address. Correct it.")
        url = httpx.URL(address)
        self.host = url.netloc.decode()
        self._api = Api("Databricks", _PATIENCE, f"{url.scheme}://{self.host}")
        # A host that serves a whole account learns the workspace from the path's `o`.
        given = parse_qs(urlsplit(str(required(profile, "http_path"))).query).get("o", [""])[0]
        self._api.headers["User-Agent"] = TAG
        if given.isdecimal():
            self._api.headers |= {"X-Databricks-Workspace-Id": given, "X-Databricks-Org-Id": given}
        self._token, self._expires = "", 0.0

    def call(self, method: str, path: str, body: Any = None, **params: Any) -> dict[str, Any]:
        return self._send(method, path, f"Bearer {self._signed_in()}", body=body, params=params)

    def close(self) -> None:
        self._api.close()

    def _signed_in(self) -> str:
        options = self._profile.options
        if token := str(options.get("token") or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise InputError(f"The token of {self._where} has odd characters. Copy it again.")
            return token
        if not (options.get("client_secret") or options.get("azure_client_secret")):
            if options.get("auth_type") != "oauth":
                raise InputError(
                    f"Give {self._where} a `token`, a `client_id` and `client_secret`, or "
                    "`auth_type: oauth` to sign in by browser."
                )
            client = str(options.get("client_id") or "dbt-databricks")
            self._token = logins.browser_token(self._api.url, client, self._where)
        elif time.monotonic() >= self._expires:
            answer = self._principal_token()
            self._token = str(answer.get("access_token", ""))
            self._expires = time.monotonic() + 0.8 * float(answer.get("expires_in", 0))
        return self._token

    def _principal_token(self) -> dict[str, Any]:
        """On Azure a `client_secret` may be Entra's. Databricks' own mostly start with `dose`."""
        profile, url = self._profile, self._api.url
        tenant = profile.environment.get("ARM_TENANT_ID")
        if secret := profile.options.get("azure_client_secret"):
            client = required(profile, "azure_client_id")
            return logins.entra_token(url, client, secret, tenant, self._where)
        client, secret = required(profile, "client_id"), str(profile.options["client_secret"])
        from_entra = ""
        if logins.entra_authority(url) and not secret.startswith("dose"):
            try:
                return logins.entra_token(url, client, secret, tenant, self._where)
            except UnavailableError as error:
                from_entra = f" {error}"
        login = b64encode(f"{client}:{secret}".encode()).decode()
        form = {"grant_type": "client_credentials", "scope": "all-apis"}
        try:
            return self._send("POST", "/oidc/v1/token", f"Basic {login}", form=form)
        except ApiError as error:
            raise ApiError(f"{error}{from_entra}", error.status, error.body) from None

    def _send(self, method: str, path: str, login: str, **more: Any) -> dict[str, Any]:
        self._api.renew()  # a statement may be polled for hours
        try:
            answer = self._api.send(method, path, headers={"Authorization": login}, **more)
        except ApiError as error:
            raise self._refusal(error.status, error.body) from None
        except UnavailableError as error:
            cause = str(error).rpartition(". ")[0]  # its advice is about trueup.yml
            raise UnavailableError(
                f"{cause}. Check the network, and the host of {self._where}."
            ) from None
        if not isinstance(answer, dict | None):
            raise self._refusal(200, answer)
        return answer or {}

    def _refusal(self, status: int, body: Any) -> ApiError:
        answer = body if isinstance(body, dict) else {}
        said = str(answer.get("message") or answer.get("error") or "no reason given")
        said = self._profile.safe(said.replace(self._token, "*****") if self._token else said, 200)
        step = {
            401: f"Check the credentials of {self._where}.",
            403: f"Check the credentials of {self._where}, and that they may use the warehouse.",
            429: "It limits the rate of requests. Try again later.",
        }.get(
            status, "Try again." if status >= 500 else f"Check host and http_path of {self._where}."
        )
        return ApiError(f"{self.host} answered {status} ({said}). {step}", status, body)
