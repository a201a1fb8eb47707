"""DataHub's GraphQL endpoint. Each document is a file in `graphql/`."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from trueup.connectors.http import Api, ApiError
from trueup.core.errors import UnavailableError
from trueup.features.datahub.settings import DataHubSettings

_RIGHTS = "Check its token, and the privileges in docs/catalog.md."
_STEPS = {
    400: "Check its version against docs/connectors.md.",
    401: _RIGHTS,
    403: _RIGHTS,
    404: "Check that the entity exists.",
}


class GraphQLError(UnavailableError):
    """DataHub answered with errors. `data` is whatever came beside them."""

    def __init__(self, message: str, code: int, data: Any) -> None:
        super().__init__(message)
        self.code, self.data = code, data


@cache
def documents() -> dict[str, str]:
    """By name, as they are sent. `...Name` brings in the file `_Name.graphql`."""
    texts = {
        file.name.removesuffix(".graphql"): file.read_text(encoding="utf-8")
        for file in (files(__package__) / "graphql").iterdir()
        if file.name.endswith(".graphql")
    }

    def whole(name: str) -> str:
        names = [name]
        for one in names:
            spread = dict.fromkeys(f"_{used}" for used in re.findall(r"\.\.\.(\w+)", texts[one]))
            names += [used for used in spread if used in texts and used not in names]
        return "\n".join(texts[one] for one in names)

    return {name: whole(name) for name in sorted(texts) if not name.startswith("_")}


class DataHub:
    def __init__(
        self, settings: DataHubSettings, url: str | None = None, token: str | None = None
    ) -> None:
        """`url` and `token` are a relay's, in place of those of the settings."""
        self.settings = settings
        self.api = Api("DataHub", settings.but(url=url or settings.url))
        self.gaps: list[str] = []  # what partial answers have left out, and why
        if token:
            self.api.headers["Authorization"] = f"Bearer {self.api.hide(token)}"
        else:
            self.api.authorize()

    def close(self) -> None:
        self.api.close()

    def graphql(
        self, name: str, variables: Mapping[str, Any] | None = None, *, partial: bool = False
    ) -> dict[str, Any]:
        """The answer's `data`. A query is tried again after a passing failure, a mutation never.

        Any error raises GraphQLError. With `partial`, fields that this user may not see are
        left empty and told of in `gaps`. No other error is, as it may be gone the next time.
        """
        text = documents()[name]
        answer = self.send(
            "POST",
            "/api/graphql",
            body={"query": text, "variables": dict(variables or {})},
            repeatable=not re.search(r"^mutation\b", text, re.MULTILINE),
        )
        answer = answer if isinstance(answer, dict) else {}
        data, errors = answer.get("data"), answer.get("errors") or ()
        for error in errors if isinstance(errors, list | tuple) else [errors]:
            failure = self._failure(name, error if isinstance(error, dict) else {}, data)
            if not (
                partial and failure.code == 403 and isinstance(data, dict) and any(data.values())
            ):
                raise failure
            self.gaps += [str(failure)] * (str(failure) not in self.gaps)
        if not isinstance(data, dict):
            raise UnavailableError(
                "DataHub's answer holds no data. Set `datahub.url` to its metadata service, or to "
                "its front end's /api/gms."
            )
        return data

    def send(self, method: str, path: str, **more: Any) -> Any:
        """As `Api.send`, with a relay's own account of its trouble."""
        try:
            return self.api.send(method, path, **more)
        except ApiError as error:
            if isinstance(error.body, dict) and (said := error.body.get("relay")):
                raise ApiError(self.api.safe(said), error.status, error.body) from None
            if error.status in (401, 403):
                said = f"DataHub answered {error.status} to {method} {path}. {_RIGHTS}"
                raise ApiError(said, error.status, error.body) from None
            raise

    def _failure(self, name: str, error: dict[str, Any], data: Any) -> GraphQLError:
        about = error.get("extensions")
        about = about if isinstance(about, dict) else {}
        code = 400 if about.get("classification") == "ValidationError" else about.get("code")
        code = code if isinstance(code, int) else 500
        path = error.get("path")
        where = [part for part in path if isinstance(part, str)] if isinstance(path, list) else []
        said = self.api.safe(error.get("message") or "no reason given", 300).rstrip(".")
        return GraphQLError(
            f"DataHub refused {self.api.fact('.'.join(where), 100) or name}: {said}. "
            + _STEPS.get(code, "See its own logs."),
            code,
            data,
        )
