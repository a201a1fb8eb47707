"""The series that a monitor judged, kept beside its symptom to be drawn if an incident needs it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from trueup.domain.incidents import Symptom
from trueup.domain.series import Point
from trueup.lab.lab import Lab

PERIODS = 45


@dataclass(frozen=True)
class History:
    title: str
    unit: Literal["count", "share", "value"]
    points: Callable[[], Iterable[Point]]


def charted(lab: Lab, symptom: Symptom, *histories: History) -> Symptom:
    """The symptom, with its histories noted. The first that shows the fault is drawn."""
    lab.once(("histories", symptom), lambda: histories)
    return symptom


def histories_of(lab: Lab, symptom: Symptom) -> tuple[History, ...]:
    return lab.once(("histories", symptom), tuple)
