"""The ways to sign in to BigQuery that speak to Google's own hosts. A function stands for those."""

import json
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from stack.double import SECRET, Double

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.bigquery import auth
from trueup.core.errors import InputError, UnavailableError

USER = {"client_id": "i", "client_secret": "s", "refresh_token": "r"}
ACCOUNT = "reader@shop.iam.gserviceaccount.com"


class Entra(Double):
    routes = {"POST /token": "token"}

    def token(self, request):
        known = request.content.decode() == f"client_secret={SECRET}"
        return (200, {"access_token": "entra"}) if known else (401, {})


def google(url, body, headers, **_):
    """Each token names what it was given for."""
    if urlsplit(url).hostname == "iamcredentials.googleapis.com":
        assert url.endswith(f"/{ACCOUNT}:generateAccessToken")
        token = f"account for {headers['authorization'].removeprefix('Bearer ')}"
        answer = {"accessToken": token, "expireTime": "2100-01-01T00:00:00Z"}
    else:
        form = parse_qs(body.decode())
        [given] = form.get("subject_token") or form["refresh_token"]
        answer = {"access_token": f"{urlsplit(url).hostname} for {given}", "expires_in": 3600}
    return SimpleNamespace(status=200, headers={}, data=json.dumps(answer).encode())


@pytest.fixture
def target(tmp_path, monkeypatch):
    (default := tmp_path / "default.json").write_text(
        json.dumps(USER | {"type": "authorized_user"})
    )
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(default))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "from-outside")
    auth._default_project.cache_clear()
    yield lambda **options: Profile("shop", "prod", "bigquery", options, tmp_path, tmp_path / "p")
    auth._default_project.cache_clear()


def token(profile):
    credentials = auth.credentials(profile)
    credentials.refresh(google)
    return credentials.token


def test_default_credentials_sign_in_and_impersonate(target):
    assert token(target(method="oauth")) == "oauth2.googleapis.com for r"
    impersonating = target(method="oauth", impersonate_service_account=ACCOUNT)
    assert token(impersonating) == "account for oauth2.googleapis.com for r"


def test_a_target_without_a_project_has_that_of_the_default_credentials(target, monkeypatch):
    assert auth.project(target(method="oauth")) == "from-outside"
    assert auth.project(target(method="oauth", project="own")) == "own"
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")
    auth._default_project.cache_clear()
    with pytest.raises(InputError, match="has no project"):
        auth.project(target(method="oauth"))


def test_another_providers_token_is_exchanged(target):
    def federated(secret):
        asked = {"request_url": f"{entra.url}/token", "request_data": f"client_secret={secret}"}
        pool = (
            "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/e"
        )
        return target(
            method="external-oauth-wif", workload_pool_provider_path=pool, token_endpoint=asked
        )

    with Entra() as entra:
        assert token(federated(SECRET)) == "sts.googleapis.com for entra"
        with pytest.raises(UnavailableError, match="gave no token"):
            token(federated("wrong"))
