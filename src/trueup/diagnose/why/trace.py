"""Traces a number upstream to a run, a commit, a dimension or a source, or else to slices."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from math import isnan, sqrt

from sqlglot import exp

from trueup.core.errors import InputError
from trueup.core.why import Answer, LocatedCause, Slice, Verdict
from trueup.diagnose.why import absences
from trueup.diagnose.why.breaks import LEAST_HISTORY
from trueup.diagnose.why.commits import guilty_commit
from trueup.diagnose.why.experiment import Suspect, Trial
from trueup.diagnose.why.inquiry import HISTORY_DAYS, Inquiry, Reference, evidence
from trueup.diagnose.why.joins import broken_joins, lookups
from trueup.diagnose.why.moved_slices import moved_slices
from trueup.diagnose.why.number import Number, read_number
from trueup.diagnose.why.periods import Period
from trueup.diagnose.why.rules import Rules
from trueup.diagnose.why.sizes import wrong_sizes
from trueup.diagnose.why.stored import changed_dimension, stale_models
from trueup.graph.tracing import Flow, Ref
from trueup.graph.trees import ref
from trueup.measure.arrival import resting_clock
from trueup.measure.dated import Dated, dated
from trueup.measure.failures import MEASURE_ERRORS, describe_error
from trueup.measure.findings import Code
from trueup.measure.lab import WATCH, Lab
from trueup.measure.sensitive import may_show
from trueup.measure.tables import table_of
from trueup.measure.wording import figure, listed
from trueup.sql.build import col, fill
from trueup.sql.kinds import NUMERIC
from trueup.sql.time import DAY

_DEVIATIONS = 2.5
_LEAST_BAND = 0.02
_TOO_FEW = (
    "Fewer than {} rows make up the number, or none, so it could be one person's. "
    "Check the condition's spelling, or widen it or the period."
)
_VERDICTS: dict[Verdict, str] = {
    "fault": "This is a fault.",
    "moved": "No test found a fault in its data, and the number did move.",
    "usual": "That is within its ordinary variation.",
    "cannot_tell": "trueup cannot tell whether it is right:",
}


def why(
    lab: Lab,
    code: Code | None,
    asset_id: str,
    measure: str,
    where: str | None = None,
    on: Period | None = None,
    against: Period | None = None,
    called: str | None = None,
) -> Answer:
    """Without `code`, commits are not examined. Without `on`, it is the last whole day."""
    number = read_number(lab, asset_id, measure, where)
    called = called or f"{measure} of {lab.label(asset_id)}"
    called += f" where {where}" * bool(where)
    asked = Answer(
        asset=asset_id,
        number=called,
        measure=measure,
        where=where,
        observed=None,
        verdict="cannot_tell",
        summary="",
    )
    table = dated(lab, asset_id)
    if table is None:
        return _undated(lab, number, asked, bool(on or against))
    if on and on.first > lab.today:
        raise InputError(f"{on} has not begun. Ask about a period up to {lab.today}.")
    inquiry = _open(lab, number, table, on or _last_day(lab, table))
    if where and not inquiry.daily:
        raise InputError(_TOO_FEW.format(lab.options.min_group_size))
    if (
        against
        and (against := against.widened(inquiry.daily)).first <= inquiry.period.last
        and inquiry.period.first <= against.last
    ):
        raise InputError(f"{inquiry.period} and {against} overlap. Compare periods that do not.")
    _require_enough_rows(lab, number, inquiry.stored[-1])
    _locate(inquiry, code)
    if against:
        other = _open(lab, number, table, against)
        _require_enough_rows(lab, number, other.stored[-1])
        _locate(other, None)
        for cause in (one for one in other.causes if one not in other.restated and one.days):
            inquiry.causes.append(
                cause.but(effect=-cause.effect, summary=f"In {against}: {cause.summary}")
            )
    return _answer(inquiry, asked, against)


def _last_day(lab: Lab, table: Dated) -> Period:
    day, last = lab.today - DAY, table_of(lab, table.via.parent if table.via else table.asset).last
    if last and last < lab.options.now - WATCH:  # a sample or a restored copy
        day = lab.day_of(last)
        if end := resting_clock(lab, table.asset):  # it may have been taken within a day
            day = min(day, lab.day_of(end) - DAY)
    return Period(day, day)


def _open(lab: Lab, number: Number, table: Dated, period: Period) -> Inquiry:
    def days(period: Period) -> Period:
        first = min(period.earlier(5).first, period.first - HISTORY_DAYS * DAY)
        return Period(first, period.last)

    daily = number.by_day(lab.world, table, days(period))
    if (wider := period.widened(daily)) != period:
        period, daily = wider, number.by_day(lab.world, table, days(wider))
    by_days = not (len(daily) > 1 and all(day.day == 1 for day in daily))
    inquiry = Inquiry(lab, number, table, period, daily, by_days)
    if (
        by_days
        and period.first < lab.today <= period.last
        and len({d.weekday() for d in daily}) > 1
    ):
        inquiry.period = Period(period.first, lab.today - DAY)
        inquiry.notes.append(f"{period} is not over, so only its whole days count.")
    return inquiry


def _require_enough_rows(lab: Lab, number: Number, rows: float) -> None:
    narrowed = bool(number.columns) and number.where.sql() != "TRUE"
    totals = any(trace.grouped for trace in lab.lineage[number.asset].outputs.values())
    least = lab.options.min_group_size
    if ((narrowed and not totals) or _is_sensitive(lab, number)) and 0 < rows < least:
        raise InputError(_TOO_FEW.format(least))


def _is_sensitive(lab: Lab, number: Number) -> bool:
    """Whether it adds up the values of a sensitive column. A count gives none of them away."""
    summed = (total for total in number.totals if total.find(exp.Sum))
    columns = (column for total in summed for column in total.find_all(exp.Column))
    return not all(may_show(lab, number.asset, column.name) for column in columns)


def _undated(lab: Lab, number: Number, asked: Answer, has_period: bool) -> Answer:
    label = lab.label(number.asset)
    advice = f"Name one as `assets.{label}.event_time` in trueup.yml."
    if has_period:
        raise InputError(f"{label} has no time column, so it has no periods. {advice}")
    totals = number.whole(lab.world)
    _require_enough_rows(lab, number, totals[-1])
    value = _finite(number.value(totals))
    reason = f"{label} has no time column, so there is nothing to compare it with. {advice}"
    summary = f"{asked.number} is {_said(value)}. {_VERDICTS['cannot_tell']} {reason}"
    return asked.but(observed=value, summary=summary, untested=(reason,))


def _locate(inquiry: Inquiry, code: Code | None) -> None:
    if inquiry.period.first >= inquiry.lab.today:
        return
    reference, relevant = inquiry.reference(), _relevant(inquiry)
    try:
        live, rebuilt = stale_models(inquiry, reference, relevant)
    except MEASURE_ERRORS as error:
        inquiry.untested.append(f"Its models' SQL could not be run: {describe_error(error)}")
        return
    stale = list(inquiry.causes)
    if not (code and guilty_commit(inquiry, code, bool(rebuilt))):
        for model, effect in rebuilt.items():
            assert reference
            changed_dimension(inquiry, model, effect, reference, relevant)
        _try_the_rules(inquiry, Trial(inquiry, live), relevant)
    _drop_what_cancels(inquiry, stale)


def _try_the_rules(inquiry: Inquiry, trial: Trial, relevant: set[Ref]) -> None:
    for asset, subject, suspects in _tests(inquiry, trial, relevant):
        subject = f"{subject} of {inquiry.lab.label(asset)}"
        known = {(cause.asset, cause.kind) for cause in inquiry.causes}
        try:
            new = (s for s in suspects() if not (s.standing and (s.blamed.asset, s.kind) in known))
            confirmed = [trial.confirm(suspect) for suspect in new]
        except MEASURE_ERRORS as error:
            inquiry.untested.append(f"{subject} could not be tested: {describe_error(error)}")
        else:
            if not any(confirmed):
                inquiry.ruled_out.append(f"{subject} did not move it.")


def _drop_what_cancels(inquiry: Inquiry, stale: list[LocatedCause]) -> None:
    """A source that went wrong after its model was built has not reached the number yet."""
    for model in stale:
        for source in (one for one in inquiry.causes if one not in stale):
            if abs(model.effect + source.effect) < abs(model.effect) / 2:
                inquiry.causes.remove(model)
                inquiry.causes.remove(source)
                label = inquiry.lab.label(model.asset)
                inquiry.notes.append(
                    f"{source.summary}. That reaches the number once {label} is rebuilt."
                )
                break


def _relevant(inquiry: Inquiry) -> set[Ref]:
    """The columns that the number is made from, or that decide which rows it has."""
    lab, number = inquiry.lab, inquiry.number
    found = {Ref(number.asset, column) for column in number.columns}
    for asset in inquiry.lineage:
        found |= {use.ref for use in lab.lineage[asset].uses}
        if lab.lineage[asset].gap:
            parents = (p for p in lab.graph[asset].parents if p in lab.catalog)
            found |= {Ref(parent, column) for parent in parents for column in lab.kinds(parent)}
    return found.union(*map(lab.lineage.upstream, found))


def _tests(
    inquiry: Inquiry, trial: Trial, relevant: set[Ref]
) -> Iterator[tuple[str, str, Callable[[], Iterable[Suspect]]]]:
    """Upstream first, so that the first wrong asset is the one named."""
    lab, tested = inquiry.lab, set[Ref]()
    for asset in inquiry.lineage:
        own = lab.graph[asset]
        if own.kind == "model" and own.parents and not own.sql:
            inquiry.untested.append(f"{own.label} has no SQL, so nothing above it could be tried.")
        is_source = lab.is_root(asset) or own.kind == "snapshot" or not own.sql
        if not is_source and lookups(lab, asset):
            yield asset, "The joins", partial(broken_joins, inquiry, trial.world, asset)
        columns = [
            r.column for r in sorted(relevant) if r.asset == asset and r.column in lab.kinds(asset)
        ]
        if is_source:
            blamed = {column: Ref(asset, column) for column in columns}
        else:
            blamed = dict(_first_seen(lab, asset, columns, tested))
        table = dated(lab, asset) if is_source or blamed else None
        if table is None:
            tested |= {Ref(asset, c) for c in columns if not is_source and c not in blamed}
            continue
        rules = Rules(
            inquiry, table, {c: r for c, r in blamed.items() if lab.kinds(asset)[c] != "other"}
        )
        rules.world = trial.world
        if len(rules.rows) > 2 * LEAST_HISTORY or not _is_dimension(rules):
            tested |= {Ref(asset, column) for column in columns}
        if is_source and _is_young(rules):
            inquiry.untested.append(f"{own.label} has too little history to learn its rules from.")
            continue
        if is_source:
            yield asset, "Repeated rows", rules.repeats
        if rules.blamed:
            yield asset, f"Nulls and signs in {listed(rules.blamed)}", rules.values
            yield asset, "The sizes of the numbers", partial(wrong_sizes, rules)
        if rules.rows:
            yield asset, "New or missing labels", partial(absences.labels, rules, is_source)
        if is_source and not table.via:
            yield asset, "Missing or misdated rows", partial(_absent, inquiry, rules)


def _is_dimension(rules: Rules) -> bool:
    """Its values are judged where they are joined to the rows that the number follows."""
    follows = table_of(rules.lab, rules.inquiry.number.asset).follows
    return follows not in rules.lab.roots_of(rules.dated.asset)


def _is_young(rules: Rules) -> bool:
    return len(rules.rows) <= LEAST_HISTORY and not _is_dimension(rules)


def _absent(inquiry: Inquiry, rules: Rules) -> Iterator[Suspect]:
    """Each is another sign of the same loss, so the first that is confirmed stands for all."""

    def lost() -> bool:
        return any(
            c.asset == rules.dated.asset and c.kind in ("partial_load", "stale_source")
            for c in inquiry.causes
        )

    for find in (absences.misdated, absences.piled, absences.hours, absences.ids):
        before = len(inquiry.causes)
        yield from () if lost() or not rules.rows else find(rules)
        if len(inquiry.causes) > before:
            return


def _first_seen(
    lab: Lab, model: str, columns: list[str], tested: set[Ref]
) -> Iterator[tuple[str, Ref]]:
    """Columns whose values show here first: taken from a payload, or from a table with no time."""
    for column in columns:
        trace, found = lab.lineage[model].outputs.get(column), []
        for source, flow in trace.inputs.items() if trace and not trace.adds else ():
            origins = lab.lineage.origins(source)
            is_text = lab.kinds(source.asset).get(source.column) in ("text", "other")
            is_raw = all(way is Flow.COPY for way in origins.values())
            is_parsed = flow is not Flow.COPY and is_text and is_raw
            if origins and flow < Flow.AGGREGATE and (is_parsed or source not in tested):
                found.append(next(iter(origins)))
        if found:
            yield column, max(found, key=partial(_unevenness, lab)) if found[1:] else found[0]


def _unevenness(lab: Lab, column: Ref) -> float:
    """Of several factors, the one whose largest value stands out is the likeliest to be wrong."""
    if lab.kinds(column.asset).get(column.column) not in NUMERIC:
        return 0
    query = fill("select max($c), avg($c) from $t", c=col(column.column), t=ref(column.asset))
    most, mean = lab.world.one(query)
    return abs(float(most) / float(mean)) if mean else 0


def _answer(inquiry: Inquiry, asked: Answer, against: Period | None) -> Answer:
    lab, number, period = inquiry.lab, inquiry.number, inquiry.period
    causes = sorted(inquiry.causes, key=lambda cause: (not cause.sure, -abs(cause.effect)))
    starts = [cause.days[0] for cause in causes if cause.days and cause not in inquiry.restated]
    clean: date | None = min(starts, default=None)
    clean = clean if clean and inquiry.reference(clean) else None
    reference = Reference((against,), (1.0,)) if against else inquiry.reference(clean)
    observed = _finite(inquiry.observed)
    expected = low = high = unexplained = None
    slices: list[Slice] = []
    if reference:
        earlier = inquiry.totals(lab.world, reference.periods)
        _require_enough_rows(lab, number, sum(totals[-1] for totals in earlier))
        expected = _finite(number.value(reference.of(earlier)))
    if reference and expected is not None:
        for cause in inquiry.restated:  # the earlier periods are as wrong as this one
            expected -= cause.effect * (expected / observed if observed else 1)
        # One other period strays too, and the more so the shorter it is.
        noise = inquiry.noise(clean) * (sqrt(1 + len(period) / len(against)) if against else 1)
        wider = 1 + max(_DEVIATIONS * noise, _LEAST_BAND)
        middle = expected * _longer(inquiry, against)
        low, high = sorted((middle / wider, middle * wider))
        unexplained = (observed or 0) - expected - sum(cause.effect for cause in causes)
        slices, move = _slices(inquiry, reference), (observed or 0) - expected
        if not any(one.effect * move >= 0.2 * move**2 for one in slices):  # they do not hold it
            slices = []
    usual = (
        observed is not None and low is not None and high is not None and low <= observed <= high
    )
    verdict, reason = _verdict(inquiry, causes, expected is not None, usual)
    if verdict == "usual":
        causes, unexplained = [], (observed or 0) - (expected or 0)
        slices = slices if against else []
    said = f"{asked.number} {'on' if len(period) == 1 else 'in'} {period} is {_said(observed)}"
    if expected is not None:
        then = (
            f"{against} had {_said(expected)}"
            if against
            else f"about {_said(float(f'{expected:.3g}'))} is usual"
        )
        said += f", where {then}" + f" ({(observed or 0) / (expected or 1) - 1:+.0%})" * (
            expected > 0
        )
    near = Period(period.first - 7 * DAY, min(period.last, period.first + 30 * DAY))
    clock = inquiry.dated.clock
    query = number.query(inquiry.dated, [clock.day()], clock.from_day(near.first, near.stop))
    query.set("order", exp.Order(expressions=[exp.convert(1)]))
    narrowed = bool(asked.where) or _is_sensitive(lab, number)  # a day of it could be one person's
    return asked.but(
        first=period.first,
        last=period.last,
        observed=observed,
        expected=expected,
        low=low,
        high=high,
        compared_with=tuple(map(str, reference.periods)) if reference else (),
        verdict=verdict,
        summary=f"{said}. {_VERDICTS[verdict]} {reason}".strip(),
        causes=tuple(causes),
        slices=tuple(slices),
        unexplained=unexplained,
        evidence=() if narrowed else (evidence(lab.world, query, "Its totals and rows by day"),),
        ruled_out=tuple(inquiry.ruled_out),
        untested=tuple(dict.fromkeys(inquiry.untested)),
        notes=tuple(inquiry.notes),
    )


def _longer(inquiry: Inquiry, against: Period | None) -> float:
    """By how much the calendar alone makes a total differ from that of the other period."""
    own = len(inquiry.period)
    if not against or own == len(against) or inquiry.number.is_ratio or not inquiry.by_days:
        return 1
    longer = own / len(against)
    inquiry.notes.append(
        f"It has {own} days against {len(against)}, which alone accounts for {longer - 1:+.0%}."
    )
    return longer


def _verdict(
    inquiry: Inquiry, causes: list[LocatedCause], compared: bool, usual: bool
) -> tuple[Verdict, str]:
    if any(cause.sure for cause in causes):
        return "fault", ""
    if inquiry.period.last >= inquiry.lab.today:
        return "cannot_tell", f"{inquiry.period} is not over yet."
    if not compared:
        return "cannot_tell", "no earlier period is there to compare it with."
    if usual:
        return "usual", ""
    if any(cause.kind != "real_change" for cause in causes):
        return "cannot_tell", "the world could have done this, and so could a fault. Ask its owner."
    return ("cannot_tell", inquiry.untested[0]) if inquiry.untested else ("moved", "")


def _slices(inquiry: Inquiry, reference: Reference) -> list[Slice]:
    """In the number's own table or, if none is there, in the table whose rows it adds up."""
    lab, number = inquiry.lab, inquiry.number
    try:
        if found := moved_slices(inquiry, number, inquiry.dated, reference):
            return found
        for finer, table in _finer(inquiry):
            [totals] = finer.by_period(lab.world, table, [inquiry.period])
            if abs(finer.value(totals) - inquiry.observed) <= 0.01 * abs(inquiry.observed):
                return moved_slices(inquiry, finer, table, reference)
    except MEASURE_ERRORS as error:
        inquiry.notes.append(f"Slices were not searched: {describe_error(error)}")
    return []


def _finer(inquiry: Inquiry) -> Iterator[tuple[Number, Dated]]:
    lab, number = inquiry.lab, inquiry.number
    if len(number.columns) != 1 or len(number.totals) != 2 or number.where.sql() != "TRUE":
        return
    own = Ref(number.asset, next(iter(number.columns)))
    inputs = [r for r in lab.lineage.upstream(own) if r.asset in lab.catalog]
    options = [(r.asset, r.column) for r in inputs if lab.kinds(r.asset).get(r.column) in NUMERIC][
        :2
    ]
    options += [(parent, "") for parent in lab.graph[own.asset].parents if parent in lab.catalog][
        :2
    ]
    for asset, column in options:
        if table := dated(lab, asset):
            total = fill("sum($c)", c=col(column)) if column else fill("count(*)")
            yield replace(number, asset=asset, totals=(total, number.totals[-1])), table


def _finite(value: float) -> float | None:
    return None if isnan(value) else value


def _said(value: float | None) -> str:
    return "empty" if value is None else figure(value)
