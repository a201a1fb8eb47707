"""The hooks through which a feature joins the loop, and which features a project uses.

No hook is asked whether a plan may run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from trueup.core.features import FEATURES, owner_of, part

if TYPE_CHECKING:
    from trueup.core.assets import Asset
    from trueup.core.base import Progress
    from trueup.core.incidents import Incident
    from trueup.core.notes_and_facts import InDataHub
    from trueup.core.outside_steps import Handler, OutsideStep
    from trueup.core.plans import Proposal
    from trueup.core.tasks import Ending, Task
    from trueup.detect.observe import Monitor
    from trueup.diagnose.causes.registry import Experiment
    from trueup.graph.graph import Graph
    from trueup.measure.findings import Update
    from trueup.measure.lab import Lab
    from trueup.store.external_systems import Polled
    from trueup.store.transaction import Transaction
    from trueup.workspace.config import Config
    from trueup.workspace.workspace import Workspace

Status = Literal["ok", "warning", "failing"]
Result = tuple[Status, str]
Shown = dict[str, str]


class Check(NamedTuple):
    """One line of `trueup doctor`."""

    name: str
    kind: str
    run: Callable[[Workspace, Shown], Result]
    needs: str = "settings"  # an earlier check, whose failure this one would only repeat


class Poller(NamedTuple):
    """Something that a worker asks at intervals, on a thread of its own."""

    name: str
    every: float  # seconds
    ask: Callable[[Workspace], str | None]  # its trouble, "" for none, or None if it did not ask


class Background(Protocol):
    """Work that a worker keeps going between tasks."""

    def start_round(self, workspace: Workspace) -> None: ...

    def wait(self) -> None: ...


class ScanPart:
    """One feature's part in one scan. Its hooks are called in the order in which they stand."""

    def __init__(self, workspace: Workspace, lab: Lab) -> None:
        self.workspace, self.lab = workspace, lab
        self.monitors: list[tuple[str, Monitor]] = []  # each with the asset that it watches
        self.experiments: dict[str, Experiment] = {}  # by the metric of the symptom that it answers
        self.missing: list[str] = []  # what could not be read, which each incident mentions
        self.notes: list[str] = []
        self.resolved: list[str] = []  # ids of incidents of its own

    def prepare(self, incidents: Sequence[Incident], missing: Sequence[str]) -> None:
        """Given the open incidents, and what `Feature.before_scan` could not read."""

    def annotate(self, update: Update) -> None:
        """Adds to an incident before it is stored."""

    def measure(self) -> None:
        """Work of its own, once the faults have been dealt with."""

    def record(self, tx: Transaction, saved: Sequence[Incident], publishes: bool) -> None:
        """In the transaction that stores the incidents."""

    def finish(self) -> None:
        """After that transaction."""


class Feature:
    """Does nothing. A feature overrides the hooks that it needs, and imports their code there."""

    adds_assets = False  # whether `extend_graph` does

    # The project

    def doctor_checks(self, config: Config) -> Iterable[Check]:
        return ()

    def extend_graph(self, config: Config, tx: Transaction, graph: Graph, dialect: str) -> Graph:
        return graph

    def graph_stamp(self, config: Config, tx: Transaction) -> str | None:
        """Changes whenever what `extend_graph` adds does. None if that is nothing."""
        return None

    def prepare_lab(self, workspace: Workspace, lab: Lab, incidents: Sequence[Incident]) -> None:
        """For every measurement, in a scan or not, given the open incidents."""

    def explain(self, workspace: Workspace, tx: Transaction, asset: Asset) -> InDataHub | None:
        return None

    def systems(
        self, config: Config
    ) -> Mapping[str, Callable[[Workspace], tuple[Polled, Sequence[str]]]]:
        """What `trueup poll` can ask, by name. Each gives how that went, and notes."""
        return {}

    # A scan

    def before_scan(self, workspace: Workspace, progress: Progress) -> Iterable[str]:
        """Before the graph is built. Gives what could not be read."""
        return ()

    def join_scan(self, workspace: Workspace, lab: Lab) -> ScanPart:
        return ScanPart(workspace, lab)

    def before_proposing(self, tx: Transaction, incident: Incident) -> None:
        """Brings an incident's earlier proposals up to date."""

    def draft(self, config: Config, proposal: Proposal, incident: Incident) -> Proposal:
        """May change how a fix is delivered, before it is stored and anybody is asked."""
        return proposal

    def after_scan(
        self, workspace: Workspace, incidents: Sequence[str], as_of: datetime | None
    ) -> None:
        """Given the ids of the open incidents."""

    def resolved_notes(self, tx: Transaction, incident: Incident) -> Iterable[str]:
        return ()

    # Plans and tasks, of the kinds that its registry line names

    def step_handler(self, workspace: Workspace, step: OutsideStep, intend: Progress) -> Handler:
        raise NotImplementedError(step.kind)

    def step_trouble(self, tx: Transaction, step: OutsideStep, proposal: str) -> str:
        """What has gone wrong with a step's effect since it ran, which no status shows."""
        return ""

    def perform(self, workspace: Workspace, task: Task, progress: Progress) -> Ending:
        """It may be called again for the same task."""
        raise NotImplementedError(task.kind)

    # A worker

    def attach(self, workspace: Workspace) -> None:
        """Before a worker or a server makes anything happen."""

    def around_command(self, workspace: Workspace, log: Progress) -> AbstractContextManager[None]:
        return nullcontext()

    def background(self, log: Progress, stopping: Callable[[], bool]) -> Background | None:
        return None

    def pollers(self, config: Config) -> Iterable[Poller]:
        return ()

    def queue_due_work(self, workspace: Workspace) -> None:
        """Queues what has become due, before a worker looks for tasks."""

    def feed_cursors(self, config: Config, tx: Transaction) -> Iterable[int]:
        """How far it has read the feed. Later events are not pruned."""
        return ()

    def prune(self, config: Config, tx: Transaction) -> Mapping[str, int]:
        """Applies `retention` to its own records. Gives how many of each kind went."""
        return {}


def feature_for(kind: str) -> Feature:
    """The one that has this kind of plan step or task."""
    return _named(owner_of(kind))


def features_in_use(
    config: Config | None, tx: Transaction | None = None, graph: Graph | None = None
) -> list[Feature]:
    """Those that have settings in `config`, records in the store, or assets in `graph`."""
    keys = config.model_fields_set if config else set()
    kinds = (kind for entry in FEATURES.values() for kind in entry.records)
    stored = tx.kinds_remembered(kinds) if tx else set()
    return [
        _named(name)
        for name, entry in FEATURES.items()
        if keys.intersection(entry.settings)
        or stored.intersection(entry.records)
        or (graph and entry.assets and any(map(entry.assets, graph.assets.values())))
    ]


def _named(name: str) -> Feature:
    found: Feature = part(name, "feature").FEATURE
    return found
