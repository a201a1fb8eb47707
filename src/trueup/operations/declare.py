"""Declares an operation, which commands call and from which routes, MCP tools and buttons come.

A handler takes the workspace and `given`, its validated arguments. Any further parameter is an
option that only a command can pass, such as `progress` or `wait`.
"""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Generic, Literal, TypeVar, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from trueup.core.access import Scope
from trueup.core.base import Frozen
from trueup.core.errors import InputError, suggest
from trueup.store.records import Record, number_of
from trueup.workspace.config import Config
from trueup.workspace.workers import call_worker
from trueup.workspace.workspace import Workspace, refusals_audited

Effect = Literal["reads", "proposes", "decides"]
Result = TypeVar("Result", covariant=True)

Id = Annotated[str, Field(min_length=1, max_length=40)]
Name = Annotated[str, Field(min_length=1, max_length=500)]
AssetName = Annotated[Name, Field(description="A dbt unique id, a model's name or a relation's.")]
Reason = Annotated[str, Field(max_length=2000, description="Kept in the audit log.")]

_SCOPES: dict[Effect, Scope] = {"reads": "read", "proposes": "propose", "decides": "decide"}
# As the clients of Data Workers spell them.
_SPELLINGS = {
    "assetId": "asset",
    "datasetId": "asset",
    "incidentId": "incident",
    "dataPoints": "data_points",
}


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @field_validator("*", mode="before")
    @classmethod
    def _of_its_kind(cls, given: object, info: ValidationInfo) -> object:
        """Text is converted, as forms send nothing else. But 0 is no day, nor false a number."""
        declared = cls.model_fields[info.field_name or ""].annotation
        kinds = {declared, *get_args(declared)}
        wanted: set[type] = {bool} if isinstance(given, bool) else {int, float}
        if (
            isinstance(given, int | float)
            and kinds & {bool, int, float, date}
            and not kinds & wanted
        ):
            raise ValueError(f"{json.dumps(given)} is the wrong kind of value")
        return given


class Changes(Arguments):
    """Of an edit. What is left out stays as it was, and what is given empty is cleared."""


class ById(Arguments):
    id: Id


class WithReason(ById):
    reason: Reason = ""


class OfIncident(Arguments):
    incident: Id


class OfAsset(Arguments):
    asset: AssetName


class Paged(Arguments):
    limit: int = Field(50, ge=1, le=200)
    cursor: int | None = Field(None, ge=1, le=10**9, description="The last page's next_cursor.")


class Page(Frozen):
    next_cursor: int | None  # None on the last page


@dataclass(frozen=True)
class Operation(Generic[Result]):
    name: str
    about: str
    method: str
    path: str
    effect: Effect
    scope: Scope | None  # None where it depends on the arguments, and the handler asks
    tool: bool
    needs: tuple[str, ...]  # sections of trueup.yml, without one of which it has nothing to do
    needs_warehouse: bool
    audited: bool  # whether a refusal for want of the scope is
    takes: type[Arguments]
    gives: type[BaseModel]
    handler: Callable[..., Result]
    parameters: frozenset[str]

    def is_of_use(self, config: Config) -> bool:
        return not self.needs or not config.model_fields_set.isdisjoint(self.needs)

    def read(self, given: Mapping[str, Any]) -> Arguments:
        spelt = {_SPELLINGS.get(k, k): value for k, value in given.items() if k != "customerId"}
        try:
            return self.takes.model_validate(spelt)
        except ValidationError as error:
            problems = (self._problem(e["loc"], e["type"], e["msg"]) for e in error.errors()[:5])
            raise InputError(" ".join(problems)) from None

    def invoke(
        self,
        workspace: Workspace,
        given: Mapping[str, Any],
        uncapped: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Result:
        """`uncapped` are a command's arguments that may be larger than a server would take."""
        if self.audited and self.scope:
            subject = str(given.get("id", given.get("incident", workspace.store.project)))[:40]
            with refusals_audited(workspace, self.name, subject):
                workspace.require(self.scope)
        elif self.scope:
            workspace.require(self.scope)
        arguments = self.read(given).model_copy(update=uncapped)
        if self.needs_warehouse and workspace.detached:
            answer = call_worker(workspace, self.name, arguments.model_dump(mode="json"))
            return cast(Result, self.gives.model_validate(answer))
        if "given" in self.parameters:
            options["given"] = arguments
        return self.handler(workspace, **options)

    def _problem(self, where: tuple[int | str, ...], kind: str, message: str) -> str:
        name = ".".join(map(str, where))[:80]
        if kind == "extra_forbidden":
            known = list(self.takes.model_fields)
            hint = suggest(name, known) or f" It takes: {', '.join(known) or 'nothing'}."
            return f"{self.name} has no argument {name!r}.{hint}"
        return f"{name or self.name}: {message.removeprefix('Value error, ').rstrip('.')}."


Served = Operation[BaseModel]
DECLARED: dict[str, Served] = {}


def operation(
    route: str | None,
    effect: Effect = "reads",
    *,
    tool: bool = False,
    needs: tuple[str, ...] = (),
    needs_warehouse: bool = False,
    audited: bool = False,
    scope: Scope | Literal["its own"] | None = None,
) -> Callable[[Callable[..., Result]], Operation[Result]]:
    """`route` is the REST method and path, or None for what only commands may call.

    With `tool`, agents are offered it over MCP.
    """
    if tool and effect == "decides":
        raise TypeError("No tool decides.")

    def register(handler: Callable[..., Result]) -> Operation[Result]:
        method, _, path = (route or "").partition(" ")
        signature = inspect.signature(handler)
        given = signature.parameters.get("given")
        declared: Operation[Any] = Operation(
            name=handler.__name__,
            about=inspect.getdoc(handler) or "",
            method=method,
            path=path,
            effect=effect,
            scope=None if scope == "its own" else scope or _SCOPES[effect],
            tool=tool,
            needs=needs,
            needs_warehouse=needs_warehouse,
            audited=audited or effect == "decides",
            takes=given.annotation if given else Arguments,
            gives=signature.return_annotation,
            handler=handler,
            parameters=frozenset(signature.parameters),
        )
        if route:
            DECLARED[declared.name] = declared
        return declared

    return register


def newest_first(records: list[Record], limit: int) -> tuple[tuple[Record, ...], int | None]:
    """A page and its next cursor, from up to `limit + 1` records, oldest first."""
    page = tuple(reversed(records[-limit:]))
    return page, number_of(page[-1].id) if len(records) > limit else None
