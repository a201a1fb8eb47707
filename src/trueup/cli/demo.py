"""trueup demo."""

import os
import shlex
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from trueup.cli.common import Cli, command
from trueup.cli.incident_text import show_incident, show_proposal
from trueup.cli.receipts import show_outcome
from trueup.cli.serve import PORT, run_server
from trueup.cli.why import show_answer
from trueup.core.errors import InputError
from trueup.core.features import parts

if TYPE_CHECKING:
    import socket

    from trueup.approve.incidents import IncidentView
    from trueup.core.base import Progress
    from trueup.demo.estates import Estate
    from trueup.demo.tour import Tour

Aside = Callable[[Cli], None]  # prints something else that trueup did on an estate


class _Played(NamedTuple):
    estate: "Estate"
    found: "IncidentView"
    asides: list[Aside]
    tour: "Tour | None"  # None where the decisions are left to the user


@command()
def demo(
    cli: Cli,
    no_serve: Annotated[
        bool, typer.Option("--no-serve", help="Run to the receipts unattended.")
    ] = False,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Where the estates go, or are already."),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Start afresh, and do not reopen the last demo.")
    ] = False,
    postgres: Annotated[
        str | None, typer.Option(metavar="URL", help="An empty database to use instead of DuckDB.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help=f"Default: {PORT} if free.")
    ] = None,
) -> int:
    """Build two sample warehouses, break them, and open the workspace on them."""
    from trueup.demo import saved
    from trueup.demo.estates import ESTATES
    from trueup.workspace.config import REDIRECTS

    # The demo keeps away from the user's own store and dbt settings.
    for name in [name for name in os.environ if name.startswith(("DBT_", *REDIRECTS))]:
        del os.environ[name]
    listening = None if no_serve else _listen(port)  # first, so that a port in use costs no wait
    if folder:
        root = folder.resolve()
    elif no_serve or postgres:  # these are not what the next `trueup demo` should reopen
        root = Path(tempfile.mkdtemp(prefix="trueup-demo-"))
    else:
        root = (None if new else saved.latest()) or saved.new_folder()
    if earlier := saved.load(root):
        if new or not listening:
            raise InputError(f"{root} holds a demo already. Choose another folder with --dir.")
        if earlier.on_postgres != bool(postgres):
            wanted = "Give the same --postgres" if earlier.on_postgres else "Leave out --postgres"
            raise InputError(f"The demo in {root} is on another database. {wanted}.")
        cli.say(f"Reopening the demo in {root}. `trueup demo --new` starts another.")
        return _serve(cli, root, earlier.last_day, postgres, listening)

    yesterday = (datetime.now(UTC) - timedelta(days=1)).date()
    with ThreadPoolExecutor() as pool:
        played = list(pool.map(partial(_play, cli, root, yesterday, postgres, no_serve), ESTATES))
    saved.save(root, saved.Saved(last_day=yesterday, on_postgres=bool(postgres)))
    again = "trueup demo" + f" --dir {shlex.quote(str(root))}" * (root != saved.latest())
    again += " --postgres URL" * bool(postgres)
    if listening:
        for one in played:
            _tell(cli, one.estate, one.found)
        _tell_asides(cli, played)
        cli.say(f"Both incidents wait for your decision. The estates are in {root}.")
        cli.say(f"`{again}` opens them again later.")
        return _serve(cli, root, yesterday, postgres, listening)
    tours = [one.tour for one in played if one.tour]
    cli.emit(
        {
            "incidents": [t.closed.but(proposals=t.closed.earlier_proposals) for t in tours],
            "receipts": [t.receipt for t in tours],
            "folder": str(root),
        }
    )
    right = [_show(cli, t) for t in tours]
    _tell_asides(cli, played)
    cli.say(f"Both estates are in {root}. Try there:")
    folder, cause = tours[0].estate.folder, tours[0].found.symptoms[0].asset
    for line in (f"receipts {tours[0].receipt.id}", f"explain {cause.rpartition('.')[2]}"):
        cli.say(f"  trueup --project-dir {shlex.quote(str(folder))} {line}")
    cli.say(f"  {again}")
    return 0 if all(right) else 1


def _play(
    cli: Cli, root: Path, last_day: date, postgres: str | None, unattended: bool, name: str
) -> _Played:
    from trueup.demo.tour import repair, stage

    def progress(text: str) -> None:
        cli.progress(f"[{name}] {text}")

    estate, found = stage(name, root / name, last_day, postgres, progress)
    plays = (_ask_why, *(feature.play for feature in parts("demo")))
    asides = [aside for play in plays if (aside := play(estate, progress))]
    return _Played(estate, found, asides, repair(estate, found, progress) if unattended else None)


def _ask_why(estate: "Estate", progress: "Progress") -> Aside | None:
    from trueup.demo.tour import opened
    from trueup.operations.why import explain_number

    if not estate.story.question:
        return None
    asset, column = estate.story.question
    progress(f"Asking why {column} is what it is")
    with opened(estate) as workspace:
        answer = explain_number.invoke(workspace, {"asset": asset, "column": column})

    def tell(cli: Cli) -> None:
        cli.say(("A question, asked while the fault stood", "bold underline"))
        cli.say((f"trueup why {asset} --column {column} --as-of {estate.as_of:%FT%RZ}", "italic"))
        show_answer(cli, answer)

    return tell


def _tell_asides(cli: Cli, played: list[_Played]) -> None:
    for aside in (aside for one in played for aside in one.asides):
        cli.say()
        aside(cli)
    cli.say()


def _listen(port: int | None) -> "socket.socket":
    from trueup.web.server import listen

    try:
        return listen("127.0.0.1", PORT if port is None else port)
    except InputError:
        if port is not None:
            raise
        return listen("127.0.0.1", 0)


def _serve(cli: Cli, root: Path, last_day: date, postgres: str | None, on: "socket.socket") -> int:
    from trueup.admin.doctor import check_connections
    from trueup.demo.databases import Postgres
    from trueup.demo.estates import ESTATES, morning_after
    from trueup.demo.tour import merge_when_written, workspace_in

    os.environ.update(Postgres(postgres).env() if postgres else {})
    as_of = morning_after(last_day)
    homes = [cli.opened.enter_context(workspace_in(root / name, as_of)) for name in ESTATES]
    for home in homes:
        with home.afresh(home.who) as workspace:
            check_connections(workspace)
    over = threading.Event()

    def merge() -> None:
        while not over.wait(1):
            for home in homes:
                merge_when_written(home, cli.progress)

    def browse(link: str) -> None:
        has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if has_screen and sys.stdout.isatty():  # else a text browser would take the terminal
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    threading.Thread(target=merge, daemon=True).start()
    try:
        return run_server(cli, homes, on, True, "warning", browse)
    finally:
        over.set()


def _tell(cli: Cli, estate: "Estate", found: "IncidentView") -> None:
    cli.say()
    cli.say((estate.story.title, "bold underline"))
    cli.say((estate.story.summary, "italic"))
    show_incident(cli, found, "UTC")


def _show(cli: Cli, tour: "Tour") -> bool:
    from trueup.measure.wording import figure

    _tell(cli, tour.estate, tour.found)
    if tour.merged:
        cli.say(("The owner commits the diff, and the next scan offers:", "bold"))
        show_proposal(cli, tour.merged.proposals[0])
        cli.say()
    cli.say((f"{tour.receipt.approver} approves {tour.receipt.proposal}, and it runs:", "bold"))
    show_outcome(cli, tour.receipt, brief=True)
    cli.say(("Receipt   ", "bold"), f"{tour.receipt.id}, signed")
    figures, truth = tour.estate.figures(), tour.estate.truth
    for name, value in figures.items():
        verdict = "as generated" if value == truth[name] else f"but {truth[name]} was generated"
        cli.say(("Truth     ", "bold"), f"{name}: {figure(float(value))}, {verdict}")
    return tour.receipt.verdict == "passed" and figures == truth
