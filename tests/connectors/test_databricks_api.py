"""Signing in to Databricks and repeating a request, without a Spark behind the double."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from stack.double import SECRET
from warehouses.databricks_double import Databricks

from trueup.connectors import http
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.databricks import api, logins
from trueup.core.connection_settings import Endpoint
from trueup.core.errors import InputError, UnavailableError

GRANTS = "/api/2.1/unity-catalog/effective-permissions/schema/marts"
FIRST_PAGE = {"next_page_token": "2"}


@pytest.fixture
def double(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_PAUSE", 0)
    with Databricks(None) as double:
        yield double


@pytest.fixture
def workspace(double, tmp_path):
    def connect(**changes):
        options = {"host": double.url, "http_path": "/sql/1.0/warehouses/1?o=7", "token": SECRET}
        file = tmp_path / "profiles.yml"
        profile = Profile("shop", "prod", "databricks", options | changes, tmp_path, file)
        return closing(api.Workspace(profile))

    return connect


def test_a_service_principal_signs_in_through_a_rate_limit(double, workspace):
    double.scripted = [(429, {}), None, (503, b"<html>")]
    with workspace(token=None, client_id="robot", client_secret=SECRET) as databricks:
        assert databricks.call("GET", GRANTS, page_token=None) == FIRST_PAGE
    assert [request.method for request in double.requests] == ["POST", "POST", "GET", "GET"]
    assert double.requests[-1].headers["X-Databricks-Org-Id"] == "7"


@pytest.mark.parametrize(
    ("login", "asked"),
    [
        ({"azure_client_id": "entra-robot", "azure_client_secret": SECRET}, ["our-tenant"]),
        ({"client_id": "entra-robot", "client_secret": SECRET}, ["our-tenant"]),
        ({"client_id": "robot", "client_secret": SECRET}, ["our-tenant", "oidc"]),
    ],
)
def test_on_azure_a_secret_may_be_entras(double, workspace, monkeypatch, login, asked):
    monkeypatch.setattr(logins, "AUTHORITIES", {"127.0.0.1": double.url})
    with workspace(token=None, **login) as databricks:
        assert databricks.call("GET", GRANTS) == databricks.call("GET", GRANTS) == FIRST_PAGE
    assert [r.path.split("/")[1] for r in double.requests if r.method == "POST"] == asked


def test_a_refused_secret_says_who_refused_it(double, workspace, monkeypatch):
    def refusal(**login):
        with (
            workspace(token=None, **login) as databricks,
            pytest.raises((UnavailableError, InputError)) as caught,
        ):
            databricks.call("GET", GRANTS)
        assert "wr0ng" not in str(caught.value)
        return str(caught.value)

    assert "not on Azure" in refusal(azure_client_id="a", azure_client_secret="wr0ng")
    assert "auth_type: oauth" in refusal() and not double.requests
    monkeypatch.setattr(logins, "AUTHORITIES", {"127.0.0.1": double.url})
    both = refusal(client_id="robot", client_secret="wr0ng")
    assert "invalid_client" in both and "AADSTS7000215" in both
    assert "Entra" not in refusal(client_id="robot", client_secret="dose-wr0ng")


@pytest.mark.stories  # importing Databricks' SDK takes seconds
def test_a_person_signs_in_by_browser_once(workspace, tmp_path, monkeypatch):
    def agree(page):
        back = {"code": "agreed", "state": page.params["state"]}
        with httpx.Client(transport=httpx.HTTPTransport(retries=6), trust_env=False) as client:
            client.get("http://127.0.0.1:8020", params=back)

    def open_page(url):
        pages.append(httpx.URL(url))
        browser.submit(agree, pages[-1])

    pages = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("webbrowser.open_new", open_page)
    with ThreadPoolExecutor() as browser:
        for _ in range(2):
            logins._session.cache_clear()  # as in a new process
            with workspace(token=None, auth_type="oauth") as databricks:
                assert databricks.call("GET", GRANTS) == FIRST_PAGE
    assert [page.params["client_id"] for page in pages] == ["dbt-databricks"]


def test_polling_outlasts_the_budget_of_one_call(workspace, monkeypatch):
    with workspace() as warm:
        warm.call("GET", GRANTS)
    monkeypatch.setattr(api, "_PATIENCE", Endpoint(budget=0.5))
    with workspace() as databricks:
        databricks.call("GET", GRANTS)
        time.sleep(0.6)
        assert databricks.call("GET", GRANTS) == FIRST_PAGE


@pytest.mark.parametrize(
    ("answer", "words"),
    [((500, {"message": "Oops"}), "500"), ((200, [1]), "200"), ((200, b"<html>"), "with JSON")],
)
def test_a_failed_statement_is_not_sent_again(double, workspace, answer, words):
    double.scripted = [answer]
    with workspace() as databricks, pytest.raises(UnavailableError, match=words):
        databricks.call("POST", "/api/2.0/sql/statements", {})
    assert len(double.requests) == 1


def test_a_failure_names_the_target_and_no_secret(workspace):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for changes, words in (
            ({"token": "dapi-wrong"}, "403.*credentials"),
            (
                {"token": None, "client_id": "robot", "client_secret": "dapi-wrong"},
                "invalid_client",
            ),
            ({"host": f"http://127.0.0.1:{unused.getsockname()[1]}"}, "Cannot reach.*ConnectError"),
        ):
            with (
                workspace(**changes) as databricks,
                pytest.raises(UnavailableError, match=f"{words}.*target 'prod'") as caught,
            ):
                databricks.call("GET", GRANTS)
            assert "dapi-wrong" not in str(caught.value)
