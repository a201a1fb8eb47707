"""The trueup command."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from trueup.cli.common import AsJson, Cli, ProfilesDir, ProjectDir, Target, app
from trueup.core.errors import TrueupError, no_room
from trueup.core.features import parts

# Each registers its commands when imported.
MODULES = (
    *("demo", "init", "doctor", "scan", "why", "coverage", "poll", "declared_checks", "lineage"),
    *("explain", "notes_and_facts", "propose", "decisions", "backups", "ladder", "serve", "worker"),
    *("tasks", "tokens", "receipts", "audit", "keys", "store", "metrics"),
)
_TAKE_A_VALUE = ("--project-dir", "--profiles-dir", "--target", "-t")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    project_dir: ProjectDir = None,
    profiles_dir: ProfilesDir = None,
    target: Target = None,
    as_json: AsJson = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    cli: Cli = context.obj
    cli.accept(project_dir=project_dir, profiles_dir=profiles_dir, target=target, as_json=as_json)
    if version:
        from importlib import metadata

        cli.emit({"version": metadata.version("trueup")})
        cli.say(f"trueup {metadata.version('trueup')}")
        raise typer.Exit
    if not context.invoked_subcommand:
        cli.progress(context.get_help())
        context.fail("Name a command.")


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and gives its exit status."""
    load_commands(_command_in(arguments))
    # Looked for here too, so that a command line that cannot be parsed is answered in JSON.
    cli = Cli(as_json="--json" in arguments)
    try:
        status = int(app(list(arguments), "trueup", standalone_mode=False, obj=cli) or 0)
        cli.print_document()
    except TrueupError as error:
        return _fail(cli, str(error), error.exit_status)
    except typer.Abort:
        return _fail(cli, "Cancelled.", 3)
    except typer.TyperException as error:
        return _fail(cli, _usage(error), 2)
    except Exception as error:
        return _fail(cli, _unexpected(cli, error), 3)
    return _fail(cli, "Interrupted.", status) if status == 130 else status


def load_commands(wanted: str | None = None) -> None:
    """The features' are left out if the one wanted is not among them."""
    for module in MODULES:
        import_module(f"trueup.cli.{module}")
    if wanted not in {command.name for command in app.registered_commands}:
        list(parts("commands"))


def _command_in(arguments: Sequence[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word in _TAKE_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None


def main() -> NoReturn:
    # Importing, and loading a graph, make many objects and no garbage. Looking through them cost a
    # fifth of a start, so the first collection comes late: most commands end before it.
    gc.set_threshold(2_000_000 if _command_in(sys.argv[1:]) in ("impact", "lineage") else 600_000)
    gc.callbacks.append(_collect_as_usual)
    # Our matrices are tiny, and the idle threads of numpy's BLAS spin for 0.1 s of CPU each.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    ended: list[int] = []
    atexit.register(_leave, ended)  # before any library's, so that it comes after them
    ended.append(run(sys.argv[1:]))
    sys.exit(ended[0])


def _leave(ended: list[int]) -> None:
    """All is closed by now, and Python would only go on to free each object and module."""
    with suppress(OSError, ValueError, AttributeError):  # the usual exit deals with a closed stream
        sys.stdout.flush()
        sys.stderr.flush()
        for status in ended:
            os._exit(status)


def _collect_as_usual(phase: str, _: object) -> None:
    if phase == "stop":
        gc.set_threshold(100_000)
        gc.callbacks.remove(_collect_as_usual)


def _fail(cli: Cli, message: str, status: int) -> int:
    cli.progress(f"{'Refused' if status == 1 else 'Error'}: {message}")
    cli.emit({"error": message})
    cli.print_document()
    return status


def _usage(error: Exception) -> str:
    message = getattr(error, "format_message", error.__str__)().replace("Value error, ", "")
    context = getattr(error, "ctx", None)
    return f"{message} See `{context.command_path if context else 'trueup'} --help`."


def _unexpected(cli: Cli, error: Exception) -> str:
    if os.environ.get("TRUEUP_DEBUG"):
        cli.progress(traceback.format_exc())
    if full := no_room(error):
        return full
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Correct that and try again."
    where = "Run again with TRUEUP_DEBUG=1 for the traceback"
    with suppress(OSError, TrueupError):
        # Frames only: the exception's own text could hold a secret or a table's values.
        path = cli.workspace.state / "last-error.txt"
        frames = "".join(traceback.format_tb(error.__traceback__))
        path.write_text(f"{frames}{type(error).__name__}\n", encoding="utf-8")
        where = f"The traceback is in {path}, and TRUEUP_DEBUG=1 shows more"
    return f"trueup hit a fault of its own ({type(error).__name__}). {where}. Please report it."
