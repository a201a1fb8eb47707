"""A double of Unity Catalog's permissions API.

Paths, bodies and the open-source edition's spelling follow `api/all.yaml` and `PermissionService`
in unitycatalog/unitycatalog. Paging follows Databricks' API reference, and the lists RFC 7644.
"""

from collections import defaultdict

from stack.double import SECRET, Double

API = "/api/2.1/unity-catalog"
DEPTHS = {"catalog": 1, "schema": 2, "table": 3}
DIRECTORY = {
    "Users": [
        {"id": "1", "userName": "ana@example.com"},
        {"id": "2", "userName": "bo@example.com"},
    ],
    "ServicePrincipals": [],
    "Groups": [
        {"id": "3", "displayName": "analysts", "members": [{"value": "2"}]},
        {"id": "4", "displayName": "staff", "members": [{"value": "3"}]},
    ],
}
ACCOUNT = {  # beside the workspace's
    "Users": [{"id": "5", "userName": "cy@example.com"}],
    "ServicePrincipals": [],
    "Groups": [{"id": "6", "displayName": "auditors", "members": [{"value": "5"}, {"value": "1"}]}],
}


class Unity(Double):
    routes = {
        f"GET {API}/permissions/*/*": "permissions",
        f"PATCH {API}/permissions/*/*": "update",
        f"GET {API}/*/*": "securable",
        "GET /api/2.0/preview/scim/v2/*": "directory",
        "GET /api/2.0/account/scim/v2/*": "account_directory",
        "GET /api/2.0/account/scim/v2/Groups/*": "account_group",
    }

    def __init__(self, edition):
        super().__init__()
        self.hosted = edition == "databricks"
        self.granted = defaultdict(set)  # by securable and principal
        self.dropped, self.forbidden, self.loses_an_answer = set(), set(), False

    def spelt(self, privilege):
        return privilege.replace(" ", "_") if self.hosted else privilege

    def held(self, principal):
        return {name for (name, who), has in self.granted.items() if who == principal and has}

    def refusal(self, request):
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return 401, {"error_code": "UNAUTHENTICATED"}
        if request.path.rpartition("/")[2] in self.dropped:
            return 404, {"error_code": "TABLE_DOES_NOT_EXIST" if self.hosted else "TABLE_NOT_FOUND"}
        return None

    def securable(self, request, kinds, name):
        assert DEPTHS[kinds.removesuffix("s")] == len(name.split("."))
        return 200, {"name": name.rpartition(".")[2], "owner": "dbt"}

    def permissions(self, request, kind, name):
        assert DEPTHS[kind] == len(name.split("."))
        found = [
            {"principal": who, "privileges": sorted(has)}
            for (securable, who), has in self.granted.items()
            if securable == name and has
        ]
        if not self.hosted:
            return 200, {"privilege_assignments": found}
        at = int(request.param("page_token", 0))
        more = {"next_page_token": str(at + 1)} if at + 1 < len(found) else {}
        return 200, {"privilege_assignments": found[at : at + 1]} | more

    def update(self, request, kind, name):
        if name in self.forbidden:
            return 403, {"error_code": "PERMISSION_DENIED"}
        known = {"catalog": "USE CATALOG", "schema": "USE SCHEMA", "table": "SELECT"}
        for change in request.json["changes"]:
            assert {*change["add"], *change["remove"]} == {self.spelt(known[kind])}
            has = self.granted[name, change["principal"]]
            has.update(change["add"])
            has.difference_update(change["remove"])
        if self.loses_an_answer:
            self.loses_an_answer = False
            return iter(())
        return self.permissions(request, kind, name)

    def account_directory(self, request, kind):
        if "account" in self.forbidden:
            return 403, {"error_code": "PERMISSION_DENIED"}
        every = [
            {k: one[k] for k in {*one} - {"members"}} for one in DIRECTORY[kind] + ACCOUNT[kind]
        ]
        return self.directory(request, kind, every)

    def account_group(self, request, id):
        return 200, next(group for group in ACCOUNT["Groups"] if group["id"] == id)

    def directory(self, request, kind, every=None):
        assert self.hosted
        start, every = int(request.param("startIndex")), every or DIRECTORY[kind]
        return 200, {"totalResults": len(every), "Resources": every[start - 1 : start]}
