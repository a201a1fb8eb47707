"""Superset's REST API, as Superset 6.1.0 was seen to answer."""

import json

from stack.double import SECRET, Double

READS = [["can_read", on] for on in ("Dashboard", "Chart", "Dataset", "CurrentUserRestApi")]
ALL = ["all_datasource_access"] * 2
FORBIDDEN = 403, {"message": "Forbidden"}


class SupersetDouble(Double):
    routes = {
        "GET /version": "_version",
        "POST /api/v1/security/login": "_login",
        "GET /api/v1/me/roles/": "_roles",
        "GET /api/v1/*/": "_list",
        "GET /api/v1/dataset/*": "_dataset",
    }

    backend = "postgresql"

    def __init__(self):
        self.lists = {"dashboard": [], "chart": [], "dataset": []}
        self.rights = {"trueup": [*READS, ALL], "weak": READS}
        self.largest_page = 100
        super().__init__()
        self.settings = {"type": "superset", "url": self.url}
        self.settings |= {"username": "trueup", "password_env": "SUPERSET_PASSWORD"}

    def dataset(self, name, sql=None, **fields):
        usual = {"table_name": name, "sql": sql, "schema": "marts", "catalog": None}
        return self._add("dataset", usual | {"database": {"id": 1, "database_name": "DW"}} | fields)

    def dashboard(self, title, datasets=(), **fields):
        id = self._add("dashboard", {"dashboard_title": title, "slug": None, "owners": []} | fields)
        for dataset in datasets:
            chart = {"datasource_id": dataset, "datasource_type": "table"}
            self._add("chart", chart | {"dashboards": [{"id": id}]})

    def _add(self, kind, item):
        id = len(self.lists[kind]) + 1
        self.lists[kind].insert(0, {"id": id} | item)  # the latest change comes first
        return id

    def _rights(self, request):
        user = (request.headers["Authorization"] or "").removeprefix("Bearer jwt-of-")
        return self.rights.get(user)

    def refusal(self, request):
        if request.path.endswith(("/version", "/login")) or self._rights(request) is not None:
            return None
        return 401, {"msg": "Missing Authorization Header"}

    def _version(self, request):
        return 200, {"build_number": None, "version_sha": "", "version_string": "6.1.0"}

    def _login(self, request):
        login = request.json
        if (login["password"], login["provider"]) != (SECRET, "db"):
            return 401, {"message": "Not authorized"}
        return 200, {"access_token": f"jwt-of-{login['username']}"}

    def _roles(self, request):
        rights = self._rights(request)
        return (200, {"result": {"roles": {"r": rights}}}) if READS[-1] in rights else FORBIDDEN

    def _list(self, request, kind):
        if ["can_read", kind.title()] not in self._rights(request):
            return FORBIDDEN
        asked, items = json.loads(request.param("q")), self.lists[kind]
        items = items if ALL in self._rights(request) else []  # and it does not say so
        size = min(asked["page_size"], self.largest_page)
        return 200, {"count": len(items), "result": items[asked.get("page", 0) * size :][:size]}

    def _dataset(self, request, id):
        assert json.loads(request.param("q")) == {"columns": ["database.backend"]}
        return 200, {"id": int(id), "result": {"database": {"backend": self.backend}}}
