"""Hightouch's REST API, after its OpenAPI description."""

from datetime import datetime

from stack.double import SECRET, Double


class HightouchDouble(Double):
    routes = {"GET /api/v1/*": "_list", "GET /api/v1/syncs/*/runs": "_runs"}

    def __init__(self):
        self.runs = {}
        self.lists = {
            "syncs": [],
            "models": [],
            "sources": [{"id": 1, "type": "snowflake", "configuration": {"password": SECRET}}],
            "destinations": [{"id": 1, "name": "Collections", "configuration": {"key": SECRET}}],
        }
        super().__init__()
        self.settings = {"type": "hightouch", "url": self.url, "token_env": "HIGHTOUCH_KEY"}

    def add(self, slug, query=None, schedule=None, runs=(), **fields):
        """A sync and its model. `query` is such as {"raw": {"sql": ...}}. Gives their one id."""
        id = len(self.lists["syncs"]) + 1
        if query:
            self.lists["models"].append({"id": id, "name": slug, "sourceId": 1, "tags": {}} | query)
        usual = {"id": id, "slug": slug, "modelId": id, "destinationId": 1, "disabled": False}
        usual |= {"status": "success", "lastRunAt": runs[-1]["startedAt"] if runs else None}
        self.lists["syncs"].append(usual | {"schedule": schedule, "tags": {}} | fields)
        self.runs[str(id)] = list(runs)
        return id

    def refusal(self, request):
        if request.headers["Authorization"] not in (f"Bearer {SECRET}", "Bearer weak"):
            return 401, {"message": "Authentication error"}
        return None

    def _page(self, request, items, tells_more=True):
        assert set(request.query) <= {"offset", "limit", "orderBy", "after"}
        assert request.param("orderBy", "id") in ("id", "createdAt")  # which every list has
        start, limit = int(request.param("offset", 0)), int(request.param("limit", 100))
        more = {"hasMore": start + limit < len(items)} if tells_more else {}
        return 200, {"data": items[start : start + limit], **more}

    def _list(self, request, kind):
        hidden = request.headers["Authorization"] == "Bearer weak"
        return self._page(request, [] if hidden else self.lists[kind], kind == "syncs")

    def _runs(self, request, id):
        if id not in self.runs:
            return 404, {"message": "Not found"}
        after = datetime.fromisoformat(request.param("after"))
        runs = [run for run in self.runs[id] if datetime.fromisoformat(run["startedAt"]) > after]
        return self._page(request, runs)
