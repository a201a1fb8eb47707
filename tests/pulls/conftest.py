import pytest
from control.conftest import shop, trueup
from faults.shop import Shop
from pulls import github_spec
from pulls.hosts import GitHub, GitHubApp, GitLab

__all__ = ["shop", "trueup"]


@pytest.fixture(params=[GitHubApp, GitHub, GitLab])
def host(request, tmp_path, monkeypatch):
    with request.param(tmp_path / "shop") as double:
        monkeypatch.setattr("trueup.features.pull_requests.git_hosts.rate_limits._quiet_until", {})
        for name, value in double.env.items():
            monkeypatch.setenv(name, value)
        yield double
    for sent in double.requests if github_spec.is_installed() and double.kind == "github" else ():
        if ".git/" not in sent.path:
            github_spec.check(sent)


@pytest.fixture(scope="session")
def _built(tmp_path_factory):
    shop = Shop.create(tmp_path_factory.mktemp("pulls") / "shop")
    shop.edit(".gitignore", "trueup.yml\n", "profiles.yml\n.trueup/\n")
    shop.git("rm", "-q", "--cached", "profiles.yml")
    marked = "      - name: customers\n        columns: [{name: email, tags: [pii]}]\n"
    shop.edit("models/sources.yml", "      - name: customers\n", marked)
    shop.commit("Keep trueup.yml, and mark the addresses")
    return shop
