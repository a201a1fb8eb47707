"""GitHub and GitHub Enterprise, as an App or with a token."""

import os
import time
from urllib.parse import quote, urlsplit

import jwt

from trueup.core.errors import InputError
from trueup.core.external_systems import Access
from trueup.core.pulls import Pull
from trueup.features.pull_requests.git_hosts.base import token_gaps
from trueup.features.pull_requests.git_hosts.github_like import GitHubLike
from trueup.features.pull_requests.git_hosts.types import Job
from trueup.features.pull_requests.settings import RepositorySettings

PERMISSIONS: dict[Job, dict[str, str]] = {
    "read": {"contents": "read", "pull_requests": "read"},
    "comment": {"pull_requests": "write", "statuses": "write"},
    "repair": {"contents": "write", "pull_requests": "write"},
}
_FOR_EVENTS = ("metadata", "read"), ("merge_queues", "read")
_RENEW_AFTER = 50 * 60  # an installation's token lasts an hour


class GitHub(GitHubLike):
    title = "GitHub"
    usual_url = "https://github.com"

    def __init__(self, settings: RepositorySettings, job: Job) -> None:
        super().__init__(settings, job)
        self.api.headers |= {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self._issued: tuple[float, str] | None = None

    def api_url(self) -> str:
        host = urlsplit(self.web).netloc
        hosted = host == "github.com" or host.endswith(".ghe.com")
        return f"https://api.{host}" if hosted else f"{self.web}/api/v3"

    def check(self) -> Access:
        with self._read():
            if not self.settings.app_id:
                rights = self._send("GET", self._repository)["permissions"]
                lacks = token_gaps(self.job, rights["push"])
                return Access(version="GitHub", user=self._login(), lacks=lacks)
            path = f"{self._repository}/installation"
            has = self._send("GET", path, token=self._as_app())["permissions"]
        jobs = list(PERMISSIONS)[: list(PERMISSIONS).index(self.job) + 1]
        needs = {name: level for job in jobs for name, level in PERMISSIONS[job].items()}
        return Access(
            version="GitHub",
            user=self._login(),
            lacks=tuple(
                f"Give the App the permission {name}: {level}."
                for name, level in needs.items()
                if has.get(name) not in (level, "write")
            ),
            excess=tuple(
                f"The App does not need the permission {name}: {level}."
                for name, level in has.items()
                if (name, level) not in _FOR_EVENTS and needs.get(name) not in (level, "write")
            ),
        )

    def pull_from(self, branch: str) -> Pull | None:
        return self._own_pull(branch, head=f"{self.settings.name.partition('/')[0]}:{branch}")

    def link(self, commit: str, path: str, line: int | None) -> str:
        url = f"{self.web}/{self.settings.name}/blob/{commit}/{quote(path)}"
        return f"{url}#L{line}" if line else url

    def _login(self) -> str:
        if self.settings.app_id:
            return f"{self._send('GET', '/app', token=self._as_app())['slug']}[bot]"
        return str(self._send("GET", "/user")["login"])

    def _token(self) -> str:
        if not self.settings.app_id:
            return super()._token()
        if not self._issued or time.time() - self._issued[0] > _RENEW_AFTER:
            narrowed = {
                "repositories": [self.settings.name.partition("/")[2]],
                "permissions": PERMISSIONS[self.job],
            }
            app = self._as_app()
            with self._read():
                installed = self._send("GET", f"{self._repository}/installation", token=app)
                path = f"/app/installations/{int(installed['id'])}/access_tokens"
                token = self._send("POST", path, narrowed, app)["token"]
            self._issued = time.time(), self.api.hide(token)
        return self._issued[1]

    def _as_app(self) -> str:
        variable, now = self.settings.private_key_env or "", int(time.time())
        key = os.environ.get(variable, "").replace("\\n", "\n")  # as one-line stores keep it
        # Dated back for a clock that runs ahead. GitHub takes ten minutes at most.
        claims = {"iat": now - 60, "exp": now + 480, "iss": str(self.settings.app_id)}
        try:
            return self.api.hide(jwt.encode(claims, key, "RS256"))
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise InputError(f"Set {variable} to the text of the App's private key.") from None
