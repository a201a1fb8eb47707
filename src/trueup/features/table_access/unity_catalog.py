"""Unity Catalog's permissions API, in Databricks and in the open-source server."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from trueup.connectors.http import Api, ApiError, segment
from trueup.core.errors import RefusedError, UnavailableError
from trueup.features.table_access.settings import UnitySettings
from trueup.features.table_access.types import Holding, Membership, Privileges, Right

_API = "/api/2.1/unity-catalog"
_WORKSPACE = "/api/2.0/preview/scim/v2"
_ACCOUNT = "/api/2.0/account/scim/v2"  # a workspace answers for its account here
_NEEDED = {"catalog": "USE_CATALOG", "schema": "USE_SCHEMA", "table": "SELECT"}
_NAMES = {"Users": "userName", "ServicePrincipals": "applicationId", "Groups": "displayName"}
_EVERYBODY = "account users"


class UnityCatalog:
    def __init__(self, settings: UnitySettings) -> None:
        self.api = Api("Unity Catalog", settings)
        self.api.authorize()
        self._hosted = settings.edition == "databricks"

    def close(self) -> None:
        self.api.close()

    def privileges(self, rights: Collection[Right]) -> Privileges:
        """Who has these. A privilege on a catalog or a schema holds for all that is in it."""
        paths = {right.path[:depth] for right in rights for depth in range(1, len(right.path) + 1)}
        assigned = {path: self._assigned(path) for path in sorted(paths)}
        holdings = []
        for right in rights:
            for path in (right.path[:depth] for depth in range(len(right.path), 0, -1)):
                for principal, privileges in assigned[path].items():
                    for name in sorted(privileges & {_NEEDED[right.on], "ALL_PRIVILEGES"}):
                        own = path == right.path and name == _NEEDED[right.on]
                        how = "" if own else f"{name} on {'.'.join(path)}"
                        holdings.append(Holding(grantee=principal, right=right, how=how))
            if owner := self._get(_place(right.path, "s")).get("owner"):
                holdings.append(Holding(grantee=owner, right=right, how="owner"))
        found = Privileges(holdings=tuple(holdings))
        return self._with_groups(found) if self._hosted else found

    def held(self, principal: str, rights: Collection[Right]) -> set[Right]:
        return {r for r in rights if _NEEDED[r.on] in self._assigned(r.path).get(principal, ())}

    def give(self, principal: str, rights: Sequence[Right]) -> None:
        for right in rights:
            self._change(principal, right, "add")

    def take(self, principal: str, rights: Sequence[Right]) -> None:
        for right in reversed(rights):
            self._change(principal, right, "remove")

    def _change(self, principal: str, right: Right, verb: str) -> None:
        name = _NEEDED[right.on] if self._hosted else _NEEDED[right.on].replace("_", " ")
        change = {"principal": principal, "add": [], "remove": []} | {verb: [name]}
        self.api.renew()
        try:
            path = f"{_API}/permissions/{_place(right.path)}"
            self.api.send("PATCH", path, body={"changes": [change]})
        except ApiError as error:
            if error.status in (400, 403, 404):
                raise RefusedError(
                    f"Unity Catalog answered {error.status} when asked to {verb} {name} on "
                    f"{'.'.join(right.path)}. Check that {principal} exists, and that trueup's "
                    "token may manage that object."
                ) from None
            raise

    def _assigned(self, path: tuple[str, ...]) -> dict[str, set[str]]:
        def page(token: str | None) -> tuple[list[Any], str | None]:
            paging = {"max_results": 0, "page_token": token} if self._hosted else {}
            answer = self._get(f"permissions/{_place(path)}", **paging)
            return answer.get("privilege_assignments") or [], answer.get("next_page_token") or None

        return {
            one["principal"]: {name.replace(" ", "_") for name in one.get("privileges") or ()}
            for one in self.api.pages(page, lambda one: one.get("principal"))
            if one.get("principal")  # a deleted one has only an id
        }

    def _get(self, path: str, **params: Any) -> dict[str, Any]:
        """Empty for an object that is gone, which took its privileges along."""
        self.api.renew()
        try:
            return _object(self.api.get(f"{_API}/{path}", **params))
        except ApiError as error:
            # A wrong `url` gives 404 too, and must not pass for "nothing is left to revoke".
            code = error.body.get("error_code") if isinstance(error.body, dict) else ""
            kinds = ("CATALOG", "SCHEMA", "TABLE")
            gone = [f"{k}_{end}" for k in kinds for end in ("DOES_NOT_EXIST", "NOT_FOUND")]
            if error.status == 404 and (code in gone or (code == "NOT_FOUND" and not self._hosted)):
                return {}
            raise

    def _with_groups(self, found: Privileges) -> Privileges:
        """Privileges go to the account's principals, of which a workspace has only some."""
        listed = {k: {one["id"]: one for one in self._listed(_WORKSPACE, k)} for k in _NAMES}
        try:
            for kind, known in listed.items():
                known |= {one["id"]: one for one in self._only_in_account(kind, known)}
        except ApiError as error:
            if error.status not in (400, 403, 404):
                raise
            found = found.but(
                unlisted=f"Databricks answered {error.status} when asked for the account's "
                "principals, so only this workspace's are known. Use a workspace admin's token."
            )
        names = {id: one.get(_NAMES[kind]) for kind in _NAMES for id, one in listed[kind].items()}
        memberships = tuple(
            Membership(member=name, role=group["displayName"])
            for group in listed["Groups"].values()
            for member in group.get("members") or ()
            if (name := names.get(member["value"]))
        )
        principals = frozenset(filter(None, names.values()))
        return found.but(memberships=memberships, principals=principals, everybody=_EVERYBODY)

    def _only_in_account(self, kind: str, known: Collection[str]) -> Iterator[Any]:
        for one in self._listed(_ACCOUNT, kind):
            if one["id"] in known or one.get("displayName") == _EVERYBODY:
                continue
            if kind == "Groups" and "members" not in one:  # the account's list leaves them out
                self.api.renew()
                path = f"{_ACCOUNT}/Groups/{segment(one['id'])}"
                one = self.api.send("GET", path, accept=[404])  # deleted meanwhile
            if one:
                yield _object(one)

    def _listed(self, directory: str, kind: str) -> Iterator[Any]:
        def page(start: int | None) -> tuple[list[Any], int | None]:
            self.api.renew()
            answer = _object(self.api.get(f"{directory}/{kind}", startIndex=start or 1, count=100))
            items = answer.get("Resources") or []
            following = (start or 1) + len(items)
            return items, following if items and following <= answer["totalResults"] else None

        return self.api.pages(page, lambda one: one["id"])


def _place(path: tuple[str, ...], plural: str = "") -> str:
    return f"{[*_NEEDED][len(path) - 1]}{plural}/{quote('.'.join(path), safe='')}"


def _object(answer: Any) -> dict[str, Any]:
    if not isinstance(answer, dict):
        raise UnavailableError("Unity Catalog did not answer with an object. Check its `url`.")
    return answer
