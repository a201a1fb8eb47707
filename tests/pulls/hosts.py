"""Doubles of GitHub and GitLab, written from their references. Real git serves their repository."""

import hmac
import json
import os
import secrets
import subprocess
import time
from base64 import b64decode
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from stack.double import Double

TOKEN, HOOK_SECRET, APP_ID = "glpat-Of-The-Double", "a webhook's own secret", 4711
ME, PAGE = "trueup-bot", 3  # a server may give fewer than were asked for
IDS = {ME: 7}


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


def pem(key):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


class Host(Double):
    """Its pull requests, comments and statuses are kept in no host's words."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.pulls, self.comments, self.statuses = folder, [], [], []
        self.can_write, self.outage = True, None
        self.env = {"HOST_TOKEN": TOKEN, "HOST_HOOK": HOOK_SECRET}
        self.settings = {"host": self.kind, "url": self.url, "name": self.name}
        self.settings |= {"token_env": "HOST_TOKEN", "webhook_secret_env": "HOST_HOOK"}

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, text=True).strip()

    def add_pull(self, head, commit="a" * 40, **more):
        usual = {"title": "A change", "base": "main", "author": "author", "state": "open"}
        pull = {"number": len(self.pulls) + 1, "head": head, "commit": commit, "fork": False}
        self.pulls.append(pull | usual | more)
        return self.pulls[-1]

    def add_comment(self, number, author, body):
        id = len(self.comments) + 1
        self.comments.append({"id": id, "number": int(number), "author": author, "body": body})
        return self.comments[-1]

    def answer(self, request):
        if not request.path.startswith(f"/{self.name}.git/"):
            return self.outage or super().answer(request)
        pair = request.headers.get("Authorization", "").removeprefix("Basic ")
        level = "write" if "receive-pack" in f"{request.path}{request.query}" else "read"
        if not self.allows(b64decode(pair).decode().partition(":")[2], "contents", level):
            return 403, None
        env = {
            "GIT_PROJECT_ROOT": str(self.folder / ".git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": request.path.partition(".git")[2],
            "QUERY_STRING": f"service={request.param('service', '')}",
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": ME,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        backend = ["git", "http-backend"]
        said = subprocess.check_output(backend, input=request.content, env=os.environ | env)
        head, _, body = said.partition(b"\r\n\r\n")
        return 200, body, dict(line.lower().split(": ") for line in head.decode().splitlines())

    def allows(self, token, permission, level):
        return token == TOKEN and (self.can_write or level == "read")

    def refusal(self, request):
        if not self.allows(bearer(request), "metadata", "read"):
            return 401, {"message": f"Bad credentials: {bearer(request)}"}
        return None

    def page(self, request, items):
        start = (int(request.param("page", 1)) - 1) * PAGE
        return 200, items[start : start + PAGE]

    def get_pull(self, request, number):
        found = [self.shown(pull) for pull in self.pulls if pull["number"] == int(number)]
        return (200, found[0]) if found else (404, {"message": "Not Found"})

    def edit_pull(self, request, number):
        assert request.json == self.to_close
        self.pulls[int(number) - 1]["state"] = "closed"
        return self.get_pull(request, number)

    def list_comments(self, request, number):
        there = (one for one in self.comments if one["number"] == int(number))
        return self.page(request, list(map(self.shown_comment, there)))

    def create_comment(self, request, number):
        return 201, self.shown_comment(self.add_comment(number, self.me, request.json["body"]))

    def edit_comment(self, request, *ids):
        comment = self.comments[int(ids[-1]) - 1]
        comment["body"] = request.json["body"]
        return 200, self.shown_comment(comment)


def bearer(request):
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


class GitHub(Host):
    kind, name, me, pull_ref = "github", "acme/analytics", ME, "refs/pull/{}/head"
    to_close = {"state": "closed"}
    queue_ref = "refs/heads/gh-readonly-queue/main/pr-{}-" + "b" * 40
    _at = "/api/v3/repos/acme/analytics"
    routes = {
        "GET /api/v3/user": "user",
        f"GET {_at}": "repository",
        f"GET {_at}/pulls": "list_pulls",
        f"POST {_at}/pulls": "create_pull",
        f"GET {_at}/pulls/*": "get_pull",
        f"PATCH {_at}/pulls/*": "edit_pull",
        f"GET {_at}/issues/*/comments": "list_comments",
        f"POST {_at}/issues/*/comments": "create_comment",
        f"PATCH {_at}/issues/comments/*": "edit_comment",
        f"POST {_at}/statuses/*": "create_status",
    }

    def user(self, request):
        return 200, {"login": ME}

    def repository(self, request):
        return 200, {"permissions": {"admin": False, "pull": True, "push": self.can_write}}

    def shown(self, pull):
        here, there = {"id": 1, "full_name": self.name}, {"id": 2}
        return {
            "id": 100 + pull["number"],
            "number": pull["number"],
            "title": pull["title"],
            "html_url": f"{self.url}/{self.name}/pull/{pull['number']}",
            "user": {"login": pull["author"]},
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2026-03-02T10:00:00Z" if pull["state"] == "merged" else None,
            "base": {"ref": pull["base"], "repo": here},
            "head": {"ref": pull["head"], "sha": pull["commit"]}
            | {"repo": there if pull["fork"] else here},
        }

    def shown_comment(self, one):
        url = f"{self.url}/{self.name}/pull/{one['number']}#issuecomment-{one['id']}"
        user = {"login": one["author"]}
        return {"id": one["id"], "user": user, "body": one["body"], "html_url": url}

    def list_pulls(self, request):
        assert request.param("state") == "all"
        found = [p for p in self.pulls[::-1] if request.param("head") == f"acme:{p['head']}"]
        return self.page(request, list(map(self.shown, found)))

    def create_pull(self, request):
        return 201, self.shown(self.add_pull(**request.json, author=self.me))

    def create_status(self, request, commit):
        given = request.json
        if len(given["description"]) > 140:
            return 422, {"message": "Validation Failed"}
        self.statuses.append((commit, given["context"], given["state"]))
        return 201, {}

    def webhook(self, pull, action="opened", actor="author", secret=HOOK_SECRET, name=None):
        payload = {
            "action": {"pushed": "synchronize"}.get(action, action),
            "pull_request": self.shown(pull),
            "repository": {"full_name": name or self.name},
            "sender": {"login": actor},
        }
        return self.signed(json.dumps(payload).encode(), secret)

    def push_hook(self, ref, after, actor="merger", name=None):
        payload = {"ref": ref, "after": after, "sender": {"login": actor}}
        payload["repository"] = {"full_name": name or self.name}
        headers, body = self.signed(json.dumps(payload).encode())
        return headers | {"X-GitHub-Event": "push"}, body

    def queue_hook(self, pull, commit, ended=False):
        group = {"head_sha": commit, "head_ref": self.queue_ref.format(pull["number"])}
        payload = {
            "action": "destroyed" if ended else "checks_requested",
            "merge_group": group | {"base_ref": f"refs/heads/{pull['base']}"},
            "repository": {"full_name": self.name},
            "sender": {"login": "github-merge-queue[bot]"},
        }
        headers, body = self.signed(json.dumps(payload).encode())
        return headers | {"X-GitHub-Event": "merge_group"}, body

    def signed(self, body, secret=HOOK_SECRET):
        digest = hmac.new(secret.encode(), body, "sha256").hexdigest()
        headers = {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": secrets.token_hex(8)}
        return headers | {"X-Hub-Signature-256": f"sha256={digest}"}, body


class GitHubApp(GitHub):
    """Each token can do what it was asked for, and no more."""

    me = f"{ME}[bot]"
    as_app = {
        "GET /api/v3/app": "app",
        f"GET {GitHub._at}/installation": "installation",
        "POST /api/v3/app/installations/9/access_tokens": "issue",
    }
    routes = as_app | {key: name for key, name in GitHub.routes.items() if name != "user"}

    def __init__(self, folder):
        super().__init__(folder)
        self.issued = {}
        self.granted = dict.fromkeys(("contents", "pull_requests", "statuses"), "write")
        self.env["HOST_KEY"] = pem(app_key())
        self.settings |= {"token_env": None, "app_id": APP_ID, "private_key_env": "HOST_KEY"}

    def allows(self, token, permission, level):
        return self.issued.get(token, {}).get(permission) in (level, "write")

    def refusal(self, request):
        if f"{request.method} {request.path}" in self.as_app:
            try:
                claims = jwt.decode(bearer(request), app_key().public_key(), ["RS256"])
            except jwt.PyJWTError:
                return 401, {"message": "A JSON web token could not be decoded"}
            assert claims["iss"] == str(APP_ID) and claims["exp"] <= time.time() + 600
            return None
        permission = "statuses" if "/statuses/" in request.path else "pull_requests"
        if not self.allows(
            bearer(request), permission, "read" if request.method == "GET" else "write"
        ):
            return 403, {"message": "Resource not accessible by integration"}
        return None

    def app(self, request):
        return 200, {"slug": ME}

    def installation(self, request):
        held = self.granted if self.can_write else dict.fromkeys(self.granted, "read")
        return 200, {"id": 9, "permissions": held | {"metadata": "read"}}

    def issue(self, request):
        assert request.json["repositories"] == ["analytics"]
        self.issued[token := f"ghs_{secrets.token_hex(18)}"] = request.json["permissions"]
        return 201, {"token": token}


class GitLab(Host):
    kind, name, me, pull_ref = "gitlab", "acme/data/analytics", ME, "refs/merge-requests/{}/head"
    to_close = {"state_event": "close"}
    queue_ref = "refs/merge-requests/{}/train"
    _at = "/api/v4/projects/acme%2Fdata%2Fanalytics"
    routes = {
        "GET /api/v4/user": "user",
        "GET /api/v4/personal_access_tokens/self": "token",
        f"GET {_at}": "project",
        f"GET {_at}/members/all/{IDS[ME]}": "member",
        f"GET {_at}/merge_requests": "list_pulls",
        f"POST {_at}/merge_requests": "create_pull",
        f"GET {_at}/merge_requests/*": "get_pull",
        f"PUT {_at}/merge_requests/*": "edit_pull",
        f"GET {_at}/merge_requests/*/notes": "list_comments",
        f"POST {_at}/merge_requests/*/notes": "create_comment",
        f"PUT {_at}/merge_requests/*/notes/*": "edit_comment",
        f"POST {_at}/statuses/*": "create_status",
    }

    scopes, protected = ("api", "write_repository"), ()

    def refusal(self, request):
        if request.method != "GET" and "api" not in self.scopes:
            why = "The request requires higher privileges than provided by the access token."
            return 403, {"error": "insufficient_scope", "error_description": why, "scope": "api"}
        return super().refusal(request)

    def user(self, request):
        return 200, {"id": IDS[ME], "username": ME}

    def token(self, request):
        return (200, {"scopes": self.scopes}) if self.scopes else (400, {"message": "No such type"})

    def project(self, request):
        """The account's role comes through an invited group, and so is not told here."""
        return 200, {"permissions": {"project_access": None, "group_access": None}}

    def member(self, request):
        return 200, {"id": IDS[ME], "access_level": 30 if self.can_write else 20}

    def attributes(self, pull):
        return {
            "id": 100 + pull["number"],
            "iid": pull["number"],
            "title": pull["title"],
            "state": {"open": "opened"}.get(pull["state"], pull["state"]),
            "source_branch": pull["head"],
            "target_branch": pull["base"],
            "source_project_id": 2 if pull["fork"] else 1,
            "target_project_id": 1,
        }

    def shown(self, pull):
        url = f"{self.url}/{self.name}/-/merge_requests/{pull['number']}"
        more = {"web_url": url, "sha": pull["commit"], "author": {"username": pull["author"]}}
        return self.attributes(pull) | more

    def shown_comment(self, one):
        author = {"id": IDS.get(one["author"], 1), "username": one["author"]}
        return {"id": one["id"], "author": author, "body": one["body"], "system": False}

    def list_pulls(self, request):
        assert request.param("state") == "all"
        found = [p for p in self.pulls[::-1] if request.param("source_branch") == p["head"]]
        return self.page(request, list(map(self.shown, found)))

    def create_pull(self, request):
        given = request.json
        more = {"base": given["target_branch"], "title": given["title"], "author": ME}
        return 201, self.shown(
            self.add_pull(given["source_branch"], body=given["description"], **more)
        )

    def create_status(self, request, commit):
        given = request.json
        holders = [pull for pull in self.pulls if pull["commit"] == commit]
        if holders and all(pull["fork"] for pull in holders):
            return 404, {"message": "404 References for commit Not Found"}
        if any(pull["head"] in self.protected for pull in holders):
            return 403, {"message": "403 Forbidden"}
        state = {"pending": "pending", "success": "success", "failed": "failure"}[given["state"]]
        if self.statuses[-1:] == [(commit, given["name"], "pending")] and state == "pending":
            why = 'Reason(s): Status cannot transition via "enqueue"'
            return 400, {"message": f"Cannot transition status via :enqueue from :pending ({why})"}
        self.statuses.append((commit, given["name"], state))
        return 201, {}

    def webhook(self, pull, action="opened", actor="author", secret=HOOK_SECRET, name=None):
        said = {"opened": "open", "reopened": "reopen", "closed": "close"}.get(action, "update")
        more = {"url": self.shown(pull)["web_url"], "last_commit": {"id": pull["commit"]}}
        more |= {"action": said} | ({"oldrev": "b" * 40} if action == "pushed" else {})
        payload = {
            "object_kind": "merge_request",
            "user": {"username": actor},
            "project": {"path_with_namespace": name or self.name},
            "object_attributes": self.attributes(pull) | more,
            "changes": {"labels": {}} if action == "labeled" else {},
        }
        return self.signed(json.dumps(payload).encode(), secret)

    def push_hook(self, ref, after, actor="merger", name=None):
        kind = "push" if ref.startswith("refs/heads/") else "tag_push"
        payload = {"object_kind": kind, "ref": ref, "after": after, "user_username": actor}
        payload["project"] = {"path_with_namespace": name or self.name}
        return self.signed(json.dumps(payload).encode())

    def queue_hook(self, pull, commit, ended=False):
        """A train's pipeline is told of as any other of a merge request."""
        pipeline = {"sha": commit, "ref": pull["head"], "source": "merge_request_event"}
        payload = {
            "object_kind": "pipeline",
            "object_attributes": pipeline | {"status": "success" if ended else "pending"},
            "merge_request": self.attributes(pull),
            "user": {"username": "merger[bot]"},
            "project": {"path_with_namespace": self.name},
        }
        return self.signed(json.dumps(payload).encode())

    def signed(self, body, secret=HOOK_SECRET):
        return {"X-Gitlab-Token": secret, "Idempotency-Key": secrets.token_hex(8)}, body
