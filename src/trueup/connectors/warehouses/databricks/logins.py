"""The ways to sign in to Databricks that involve more than the workspace: Entra ID, a browser."""

import re
from concurrent.futures import Future
from contextlib import closing
from functools import cache
from importlib import import_module
from threading import Thread
from typing import Any

import httpx

from trueup.connectors.http import Api, ApiError
from trueup.core.connection_settings import Endpoint
from trueup.core.errors import InputError, UnavailableError

# By how the workspace's host ends, so that a secret never goes to an address that an answer names.
AUTHORITIES = {
    ".azuredatabricks.net": "https://login.microsoftonline.com",
    ".databricks.azure.us": "https://login.microsoftonline.us",
    ".databricks.azure.cn": "https://login.chinacloudapi.cn",
}
BROWSER_PATIENCE = 180.0  # seconds
_APPLICATION = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d"  # Azure Databricks, in every tenant
_PATIENCE = Endpoint(timeout=30, budget=90)


def entra_authority(workspace: str) -> str | None:
    """None unless the workspace is on Azure."""
    host = httpx.URL(workspace).host
    return next((url for end, url in AUTHORITIES.items() if host.endswith(end)), None)


def entra_token(
    workspace: str, client: str, secret: str, tenant: str | None, where: str
) -> dict[str, Any]:
    if not (authority := entra_authority(workspace)):
        raise InputError(
            f"The host of {where} is not on Azure, so Entra ID cannot sign in to it. Use "
            "`client_id` and `client_secret`."
        )
    form = {"client_id": client, "client_secret": secret, "resource": _APPLICATION}
    path = f"/{tenant or _tenant(workspace, where)}/oauth2/token"
    with closing(Api("Entra ID", _PATIENCE, authority)) as entra:
        try:
            answer = entra.send(
                "POST", path, form=form | {"grant_type": "client_credentials"}, repeatable=True
            )
        except UnavailableError as error:  # its advice is about trueup.yml
            code = re.search(r"AADSTS\d+", str(error.body)) if isinstance(error, ApiError) else None
            raise UnavailableError(
                f"Entra ID gave no token ({code[0] if code else str(error).partition('. ')[0]}). "
                f"Check the client and secret of {where}."
            ) from None
    return answer if isinstance(answer, dict) else {}


def _tenant(workspace: str, where: str) -> str:
    """The workspace's page for signing in redirects to it."""
    try:
        page = httpx.get(f"{workspace}/aad/auth", timeout=_PATIENCE.timeout)
        if found := re.match(r"https://[^/]+/([\w.-]+)/", page.headers.get("Location", "")):
            return found[1]
    except httpx.HTTPError:
        pass
    raise UnavailableError(
        f"{workspace} did not name its Entra tenant. Check the host of {where}, or set "
        "ARM_TENANT_ID."
    )


def browser_token(workspace: str, client: str, where: str) -> str:
    """Through Databricks' SDK, whose stored session is the one that dbt signed in to."""
    try:
        sdk = import_module("databricks.sdk.config")
    except ImportError:
        raise InputError(
            f"With no token or secret, {where} signs in by browser. Install trueup[databricks]."
        ) from None
    header: Future[str] = Future()

    def sign_in() -> None:
        try:
            header.set_result(_session(sdk, workspace, client).authenticate()["Authorization"])
        except Exception as error:
            header.set_exception(error)

    Thread(target=sign_in, daemon=True).start()  # the SDK would wait for a browser for ever
    try:
        return header.result(BROWSER_PATIENCE).removeprefix("Bearer ")
    except (OSError, ValueError) as error:  # not its text, which can quote a token
        raise UnavailableError(
            f"Signing in to {workspace} by browser failed ({type(error).__name__}). Run `dbt "
            f"debug` to sign in, or give {where} a token or a service principal."
        ) from None


@cache
def _session(sdk: Any, workspace: str, client: str) -> Any:
    return sdk.Config(host=workspace, client_id=client, auth_type="external-browser")
