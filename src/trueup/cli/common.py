"""What every command shares: the global options, the output and the exit status.

To add a command, write it in a module of this package and name that module in `cli.MODULES`. Its
place in --help is in `help.py`.

    @command()
    def lineage(cli: Cli, asset: Annotated[str, typer.Argument(help="...")]) -> int:
        '''The line that --help shows.'''
        from trueup.operations.lineage import trace  # imported here, so that --help stays fast

        result = cli.ask(trace, asset=asset)       # shown only with --json
        cli.say((result.name, "bold"), " is ...")  # shown only without it
        return 0                                   # the exit status; None is 0

The decorator adds --project-dir, --profiles-dir, --target and --json, and closes the workspace.
Raise a TrueupError to end with its message and exit status.
"""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from trueup.cli.help import GroupedHelp
from trueup.core.text import clean

if TYPE_CHECKING:
    from rich.console import Console

    from trueup.core.tasks import Task
    from trueup.operations.declare import Operation
    from trueup.workspace.workspace import Workspace

Result = TypeVar("Result")
Handler = TypeVar("Handler", bound=Callable[..., int | None])
Part = str | tuple[str, str]  # text, or text and a rich style
WHOLE = {"limit": 10**9}  # as `uncapped`: a command cuts no list short

ProjectDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The dbt project. Also DBT_PROJECT_DIR.")
]
ProfilesDir = Annotated[Path | None, typer.Option(metavar="DIR", help="Where profiles.yml is.")]
Target = Annotated[str | None, typer.Option("--target", "-t", metavar="NAME", help="dbt's target.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_GLOBAL_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for name, annotation, default in (
        ("project_dir", ProjectDir, None),
        ("profiles_dir", ProfilesDir, None),
        ("target", Target, None),
        ("as_json", AsJson, False),
    )
]


def _typer(help: str, cls: type[GroupedHelp] | None = None) -> typer.Typer:
    # Help drawn by rich would take longer to import than everything else here.
    return typer.Typer(
        help=help,
        cls=cls,
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


app = _typer("The on-call engineer for a dbt warehouse.", GroupedHelp)


def group(name: str, help: str) -> typer.Typer:
    app.add_typer(commands := _typer(help), name=name)
    return commands


@dataclass
class Cli:
    """One run of the command."""

    project_dir: Path | None = None
    profiles_dir: Path | None = None
    target: str | None = None
    as_json: bool = False
    document: Any = None
    opened: ExitStack = field(default_factory=ExitStack)

    def accept(self, **options: Any) -> None:
        for name, value in options.items():
            if value:
                setattr(self, name, value)

    @property
    def folder(self) -> Path:
        """As for dbt: the one named, or else the nearest project at or above this folder."""
        if named := self.project_dir or os.environ.get("DBT_PROJECT_DIR"):
            return Path(named)
        here = Path.cwd()
        return next((p for p in (here, *here.parents) if (p / "dbt_project.yml").is_file()), here)

    @cached_property
    def workspace(self) -> "Workspace":
        """A wrong token is refused, also by a command that needs none."""
        if os.environ.get("TRUEUP_TOKEN", "").strip():
            self.unverified.who  # noqa: B018
        return self.unverified

    @cached_property
    def unverified(self) -> "Workspace":
        """For the commands that must work when the store cannot vouch for a token."""
        from trueup.workspace.workspace import Workspace

        return self.opened.enter_context(Workspace(self.folder, self.profiles_dir, self.target))

    def workspaces(self, others: Iterable[Path]) -> list["Workspace"]:
        """This project, and others that each find their own profile and target."""
        from trueup.workspace.workspace import Workspace

        more = (self.opened.enter_context(Workspace(folder)) for folder in others)
        return [self.workspace, *more]

    @cached_property
    def console(self) -> "Console":
        """For tables and trees. It reads no markup; pass outside text through `clean`."""
        from rich.console import Console

        return Console(markup=False, emoji=False, highlight=False, quiet=self.as_json)

    def say(self, *parts: Part) -> None:
        """One line for people."""
        if self.as_json:
            return
        from rich.text import Text

        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        line = Text.assemble(*((clean(text), style) for text, style in styled))
        self.console.print(line, soft_wrap=True)

    def say_all(self, lines: Iterable[Iterable[Part]]) -> None:
        """As `say` for each, without laying them out, which on thousands of lines takes seconds."""
        if self.as_json:
            return
        from rich.segment import Segment, Segments

        segments = []
        for part in (part for line in lines for part in (*line, "\n")):
            text, style = (part, "") if isinstance(part, str) else part
            styled = style and self.console.color_system
            segments.append(Segment(clean(text), self.console.get_style(style) if styled else None))
        self.console.print(Segments(segments), soft_wrap=True, end="")

    def notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.say(("Note: ", "yellow"), note)

    def section(self, label: str, lines: Iterable[str], width: int) -> None:
        for index, line in enumerate(lines):
            self.say((f"  {'' if index else label:<{width}}", "bold"), line)

    def diff(self, patch: str, indent: str = "") -> None:
        for line in patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            self.say(indent, (line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))

    def progress(self, text: str) -> None:
        print(clean(text), file=sys.stderr, flush=True)

    def log(self, text: str) -> None:
        self.progress(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {text}")

    def ask(
        self, operation: "Operation[Result]", uncapped: dict[str, Any] | None = None, **given: Any
    ) -> Result:
        """Emits and gives an operation's answer. An argument that is None is left out."""
        if operation.scope == "read":  # whoever runs a command can read the store anyway
            operation = replace(operation, scope=None)
        offered = {"progress": self.progress} | given
        options = {name: offered[name] for name in operation.parameters & offered.keys()}
        arguments = {
            k: value for k, value in given.items() if value is not None and k not in options
        }
        self.emit(answer := operation.invoke(self.workspace, arguments, uncapped, **options))
        return answer

    def announce(self) -> None:
        """Has what this command goes on to change told at its end, where no worker will."""
        for feature in self.workspace.features:
            around = feature.around_command(self.workspace, lambda t: self.progress(f"Note: {t}"))
            self.opened.enter_context(around)

    def finish(self, task: "Task") -> "Task":
        """Follows a worker until the task ends, or with no worker up does it here."""
        from trueup.tasks.attempt import run_or_wait

        return run_or_wait(self.workspace, task.id, self.progress)

    def emit(self, document: Any) -> None:
        """The answer under --json: JSON values, domain types, or a mix. The last one counts."""
        self.document = document

    def print_document(self) -> None:
        if self.as_json and self.document is not None:
            from pydantic_core import to_json

            # Written again so that it is ASCII, which any terminal and encoding can carry.
            print(json.dumps(json.loads(to_json(self.document, inf_nan_mode="null")), indent=2))
            sys.stdout.flush()


def command(
    name: str | None = None, *, under: typer.Typer = app, takes_negatives: bool = False
) -> Callable[[Handler], Handler]:
    """With `takes_negatives`, an argument such as -5 is not mistaken for an option."""

    def register(handler: Handler) -> Handler:
        settings = {"ignore_unknown_options": takes_negatives}
        about, run = inspect.getdoc(handler), _with_global_options(handler)
        under.command(name or handler.__name__, help=about, context_settings=settings)(run)
        return handler

    return register


def bare(under: typer.Typer) -> Callable[[Handler], Handler]:
    """What a group does when none of its commands is named."""

    def register(handler: Handler) -> Handler:
        under.callback(invoke_without_command=True)(_with_global_options(handler))
        return handler

    return register


def _with_global_options(handler: Callable[..., int | None]) -> Callable[..., int]:
    def run(context: typer.Context, **arguments: Any) -> int:
        cli: Cli = context.obj
        cli.accept(**{option.name: arguments.pop(option.name) for option in _GLOBAL_OPTIONS})
        if context.invoked_subcommand:
            return 0
        with cli.opened:
            return handler(cli, **arguments) or 0

    first, *own = inspect.signature(handler, eval_str=True).parameters.values()
    parameters = [first.replace(name="context", annotation=typer.Context), *own, *_GLOBAL_OPTIONS]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
