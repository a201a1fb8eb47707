"""What a dbt-redshift target means to Amazon's driver, for each way to log in."""

from typing import Any

import httpx

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.remote import required
from trueup.core.errors import InputError, UnavailableError

_METHODS = ("database", "iam", "iam_role", "browser_identity_center", "oauth_token_identity_center")
_KEEPALIVE = ("tcp_keepalive_idle", "tcp_keepalive_interval", "tcp_keepalive_count")


def address(profile: Profile) -> tuple[str, int, str]:
    port = int(profile.options.get("port") or 5439)
    return required(profile, "host"), port, required(profile, "dbname", "database")


def arguments(profile: Profile) -> dict[str, Any]:
    options, (host, port, database) = profile.options, address(profile)
    mode = options.get("sslmode", "prefer")
    serverless = "serverless" in host or options.get("is_serverless") is True
    found = {
        "host": host,
        "port": port,
        "database": database,
        "region": options.get("region"),
        "auto_create": options.get("autocreate", False),
        "db_groups": options.get("db_groups") or [],
        "is_serverless": serverless,
        # The driver always checks the certificate, so dbt turns the weaker modes into verify-ca.
        "ssl": mode != "disable",
        "sslmode": {"disable": None, "verify-full": mode}.get(mode, "verify-ca"),
    }
    if options.get("tcp_keepalive", True):
        found |= {"tcp_keepalive": True} | {key: options.get(key) for key in _KEEPALIVE}
    return found | _login(profile, serverless)


def _login(profile: Profile, serverless: bool) -> dict[str, Any]:
    options, method = profile.options, profile.options.get("method") or "database"
    if method not in _METHODS:
        raise InputError(
            f"Target '{profile.target}' in {profile.file} has the method {method}. "
            f"Use one of {', '.join(_METHODS)}."
        )
    if method == "database":
        password = required(profile, "password", "pass")
        return {"user": required(profile, "user"), "password": str(password)}
    found: dict[str, Any] = {"iam": method.startswith("iam"), "user": "", "password": ""}
    if method == "browser_identity_center":
        return found | {
            "credentials_provider": "BrowserIdcAuthPlugin",
            "issuer_url": required(profile, "issuer_url"),
            "idc_region": required(profile, "idc_region"),
            "listen_port": options.get("idp_listen_port") or 7890,
            "idp_response_timeout": options.get("idp_response_timeout", 60),
            "idc_client_display_name": options.get(
                "idc_client_display_name", "Amazon Redshift driver"
            ),
        }
    if method == "oauth_token_identity_center":
        plugin = {"credentials_provider": "IdpTokenAuthPlugin", "token_type": "EXT_JWT"}
        return found | plugin | {"token": _token(profile)}
    if serverless:
        found |= {key: options.get(key) for key in ("serverless_work_group", "serverless_acct_id")}
    else:
        found["cluster_identifier"] = required(profile, "cluster_id")
    if method == "iam_role":
        return found | {"group_federation": not serverless, "profile": options.get("iam_profile")}
    found["db_user"] = required(profile, "user")
    keys = ("access_key_id", "secret_access_key")
    if any(map(options.get, keys)):
        return found | {key: required(profile, key) for key in keys}
    return found | {"profile": options.get("iam_profile")}


def _token(profile: Profile) -> str:
    """Okta or Entra gives it for the refresh token in `request_data`."""
    endpoint = required(profile, "token_endpoint")
    headers = {"accept": "application/json", "content-type": "application/x-www-form-urlencoded"}
    try:
        if endpoint["type"] == "okta":
            headers["authorization"] = f"Basic {endpoint['idp_auth_credentials']}"
        answer = httpx.post(
            endpoint["request_url"], headers=headers, content=endpoint["request_data"], timeout=30
        )
        return str(answer.raise_for_status().json()["access_token"])
    except (httpx.HTTPError, KeyError, TypeError, ValueError) as error:
        raise UnavailableError(
            f"The identity provider gave no token ({type(error).__name__}). "
            f"Check `token_endpoint` of target '{profile.target}' in {profile.file}."
        ) from None
