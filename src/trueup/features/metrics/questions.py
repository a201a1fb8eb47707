"""Questions about the data, answered from approved definitions by one read-only query."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise

import sqlglot
from sqlglot.errors import SqlglotError

from trueup.core.access import Identity
from trueup.core.base import Frozen, Scalar, utc_now
from trueup.core.errors import InputError, QueryError, RefusedError, suggest
from trueup.core.text import counted
from trueup.features.metrics.query import periods
from trueup.features.metrics.query.build import WITHHELD, Query
from trueup.features.metrics.query.rows import COPIES, TIME, Rows, split_grain
from trueup.features.metrics.query.steps import SMALL, Cut
from trueup.features.privacy.settings import PRIVACY
from trueup.graph.semantics import Metric, Semantics
from trueup.measure.lab import Lab, Options
from trueup.measure.sensitive import code_of, personal_labels
from trueup.measure.world import plain
from trueup.workspace.workspace import Workspace

DEFAULT_ROWS = 100
MAX_ROWS = 1_000


class Dimension(Frozen):
    name: str
    type: str  # categorical, time or entity
    description: str


class Definition(Frozen):
    name: str
    type: str
    label: str
    description: str
    defined_by: str  # dbt's unique id, or a fact's id
    assets: tuple[str, ...] = ()
    dimensions: tuple[Dimension, ...] = ()
    refused: str | None = None  # why it cannot be answered


class Answer(Frozen):
    """Only `rows` holds values from the data."""

    metric: str
    description: str
    defined_by: str
    assets: tuple[str, ...]
    sql: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Scalar, ...], ...]
    truncated: bool
    withheld: int = 0  # groups that are left out of `rows`, as too small
    notes: tuple[str, ...]
    caveats: tuple[str, ...]  # promoted facts about its assets, and open incidents that reach them

    @property
    def cells(self) -> list[list[str]]:
        """The rows as people read them."""
        return [[*map(_label, row[:-1]), _amount(row[-1])] for row in self.rows]

    @property
    def is_empty(self) -> bool:
        """With no group, an aggregate of no rows is one null."""
        return not self.withheld and self.rows in ((), ((None,),))


def definitions(workspace: Workspace) -> list[Definition]:
    semantics = _semantics(workspace)
    if not semantics.metrics:
        return []
    lab = _lab(workspace)
    metrics = sorted(semantics.metrics, key=lambda metric: metric.name)
    least = PRIVACY.of(workspace.settings).min_group_size
    return [_definition(lab, semantics, metric, workspace.who, least) for metric in metrics]


def answer(
    workspace: Workspace,
    name: str,
    by: Sequence[str] = (),
    grain: str | None = None,
    start: date | None = None,
    end: date | None = None,
    where: Sequence[str] = (),
    limit: int = DEFAULT_ROWS,
) -> Answer:
    """`end` is the last day that counts. Each of `where` is DIMENSION=VALUE."""
    workspace.require("read")
    semantics = _semantics(workspace)
    metric = semantics.metric(name)
    with workspace.lock():
        lab = _lab(workspace)
        sources = _sources(lab, semantics, metric, workspace.who)
        groups, grain = _groups([_full_name(metric, sources, one) for one in by], grain, sources)
        narrowed: dict[str, list[str]] = {}
        for written, sign, value in (one.partition("=") for one in where):
            if not sign or written.rstrip().endswith(("!", "<", ">")):
                raise InputError("Write each filter as DIMENSION=VALUE, such as status=paid.")
            narrowed.setdefault(_full_name(metric, sources, written), []).append(value)
        first, stop, notes = _whole_periods(
            start, end, periods.coarsest(grain or "", _kept(sources))
        )
        least = PRIVACY.of(workspace.settings).min_group_size
        cut = Cut(groups, grain, first, stop, narrowed, least=least)
        query = Query(lab, semantics, metric, cut)
        sql = _laid_out(lab.world.sql(query.tree(limit + 1)), lab.dialect)
        rows = lab.warehouse.rows(sql)
    columns = (*cut.groups, metric.name)
    guards = [dict(zip(query.guards, row[len(columns) :], strict=True)) for row in rows]
    if any((guard.get(COPIES) or 1) > 1 for guard in guards):
        raise RefusedError(
            f"A key is repeated in a table that {metric.name} is joined to, so rows would count "
            f"twice. Run the unique tests of {', '.join(map(lab.label, query.assets))}."
        )
    rows = [row for row, guard in zip(rows, guards, strict=True) if not guard.get(SMALL)]
    if withheld := int(guards[0].get(WITHHELD) or 0) if guards else 0:
        notes.append(
            f"Withheld: {counted(withheld, 'group')} of too few rows or people (under {least}), "
            "whose figure could be one person's. Ask with fewer groups or filters, or a coarser "
            "grain."
        )
    shown = [[*map(plain, row[: len(columns)])] for row in rows[:limit]]
    notes += _withhold_labels(cut.groups, shown)
    if len(rows) > limit:
        kept = "newest periods" if grain else "largest values"
        notes.append(
            f"The answer is cut to {limit:,} rows, with the {kept}. "
            f"Narrow the question, or raise the limit, up to {MAX_ROWS:,}."
        )
        if grain and all(row[len(columns) - 1] is None for row in rows):
            notes.append("None of them has a value. If the data ends earlier, give its last day.")
    return Answer(
        metric=metric.name,
        description=metric.description,
        defined_by=metric.unique_id,
        assets=tuple(query.assets),
        sql=workspace.secrets.hide(sql),
        columns=columns,
        rows=tuple(map(tuple, shown)),
        truncated=len(rows) > limit,
        withheld=withheld,
        notes=(*notes, *query.notes, *workspace.compiled.notes),
        caveats=_caveats(workspace, lab, set(query.assets)),
    )


def _withhold_labels(groups: Sequence[str], rows: list[list[Scalar]]) -> list[str]:
    """Puts codes in place of the labels that are personal by their values, and gives notes."""
    notes = []
    for at, group in enumerate(groups):
        labels = {str(row[at]) for row in rows if type(row[at]) in (str, int)}
        if personal := personal_labels([group.lower()], labels):
            notes.append(f"Labels of {group} look like personal data, and are withheld.")
            for row in rows:
                row[at] = code_of(str(row[at])) if str(row[at]) in personal else row[at]
    return notes


def _semantics(workspace: Workspace) -> Semantics:
    with workspace.store.reading() as tx:
        facts = tx.facts()
    return Semantics(workspace.compiled.manifest, facts)


def _lab(workspace: Workspace) -> Lab:
    """Not a scan's lab, which runs queries of its own as it opens."""
    settings, graph = workspace.settings, workspace.graph
    assets = {graph.resolve(name).id: own for name, own in settings.assets.items()}
    options = Options(now=workspace.as_of or utc_now(), zone=settings.timezone, assets=assets)
    return Lab(graph, workspace.warehouse, options)


def _sources(lab: Lab, semantics: Semantics, metric: Metric, who: Identity) -> list[Rows]:
    """Refuses an agent the sum of a sensitive column: two sums may differ by one row."""
    sources = [Rows(lab, semantics, *pair) for pair in semantics.measures(metric)]
    for rows in sources if who.agent else ():
        rows.aggregate(sums=False)
    return sources


def _definition(
    lab: Lab, semantics: Semantics, metric: Metric, who: Identity, least: int
) -> Definition:
    found = Definition(
        name=metric.name,
        type=metric.type,
        label=metric.label,
        description=metric.description,
        defined_by=metric.unique_id,
    )
    try:
        semantics.metric(metric.name)
        sources = _sources(lab, semantics, metric, who)
        found = found.but(assets=tuple(dict.fromkeys(rows.model.asset for rows in sources)))
        grain = _kept(sources) if TIME in _shared(sources) else None
        Query(lab, semantics, metric, Cut(grain=grain, least=least))
    except (RefusedError, InputError, QueryError) as error:
        return found.but(refused=str(error))
    dimensions = []
    for name in _offered(sources):
        element = sources[0].find(name)[0].element
        type = element.type if element.type in ("categorical", "time") else "entity"
        dimensions.append(Dimension(name=name, type=type, description=element.description))
    return found.but(dimensions=tuple(dimensions))


def _shared(sources: list[Rows]) -> list[str]:
    return sorted(set.intersection(*(set(rows.reachable) for rows in sources)))


def _offered(sources: list[Rows]) -> list[str]:
    def allowed(name: str) -> bool:
        try:
            for rows in sources:
                rows.dimension(name)
                rows.require_groups([name])
        except (RefusedError, QueryError):
            return False
        return True

    return list(filter(allowed, _shared(sources)))


def _kept(sources: list[Rows]) -> str:
    """The finest grain that all of the measures have."""
    return periods.coarsest(*(rows.time.element.time_granularity for rows in sources if rows.time))


def _full_name(metric: Metric, sources: list[Rows], written: str) -> str:
    """`status` will do for `order__status`, where it can mean nothing else."""
    shared = {name.casefold(): name for name in _shared(sources)}
    word = written.strip().casefold()
    stem, grain = (word, None) if word in shared else split_grain(word)
    ending = [name for folded, name in shared.items() if folded.endswith(f"__{stem}")]
    found = [shared[stem]] if stem in shared else ending
    if len(found) > 1:
        raise InputError(f"{written} is ambiguous. Use one of: {', '.join(found)}.")
    if not found:
        offered = _offered(sources)
        hint = suggest(stem, offered) or f" It has: {', '.join(offered[:30]) or 'none'}."
        raise InputError(
            f"{metric.name} has no dimension {written[:80]!r} that each of its measures reaches "
            f"by many-to-one joins.{hint}"
        )
    if grain in periods.WITHIN_A_DAY:
        raise InputError(f"The grains are {', '.join(periods.GRAINS)}. Use one for {stem}.")
    return f"{found[0]}__{grain}" if grain else found[0]


def _groups(
    by: list[str], grain: str | None, sources: list[Rows]
) -> tuple[tuple[str, ...], str | None]:
    """Grouping by `metric_time` is asking for a grain. No time is shown finer than a day."""
    groups = []
    for name in by:
        reached, own = sources[0].find(name)
        if split_grain(name)[0] == TIME:
            if own and grain and own != grain:
                raise InputError(f"The question has two grains, {own} and {grain}. Keep one.")
            grain = own or grain or _kept(sources)
        elif reached.element.type == "time" and not own:
            groups.append(f"{name}__{periods.coarsest(reached.element.time_granularity)}")
        else:
            groups.append(name)
    return tuple(dict.fromkeys(groups)), grain


def _whole_periods(
    start: date | None, end: date | None, grain: str
) -> tuple[date | None, date | None, list[str]]:
    if start and end and start > end:
        raise InputError(f"The range starts on {start}, after it ends on {end}. Swap them.")
    if any(day and not 1900 <= day.year <= 9000 for day in (start, end)):
        raise InputError("Give dates in the years from 1900 to 9000.")
    first = periods.first_day(start, grain) if start else None
    stop = periods.day_after(end, grain) if end else None
    last = stop - timedelta(days=1) if stop else None
    edges = f" from {first}" * (first != start) + f" to {last}" * (last != end)
    return first, stop, [f"The range is widened to whole {grain}s:{edges}."] * bool(edges)


def _laid_out(sql: str, dialect: str) -> str:
    """With a line for each clause. Only white space changes, since this text is what runs."""
    try:
        tokens = sqlglot.tokenize(sql, dialect)
    except SqlglotError:
        return sql
    clauses = ("SELECT", "FROM", "LEFT", "WHERE", "GROUP_BY", "ORDER_BY", "UNION", "LIMIT")
    lines, start, depth, indent = [], 0, 0, 0
    for before, token in pairwise(tokens):
        kind = token.token_type.name
        depth += {"L_PAREN": 1, "R_PAREN": -1}.get(before.token_type.name, 0)
        next_step = not depth and sql[before.start - 1 : before.end + 1] == "),"
        if (kind in clauses and depth < 2 and sql[token.start - 1] in " (") or next_step:
            lines.append("  " * indent + sql[start : token.start].rstrip(" "))
            start, indent = token.start, depth
    return "\n".join([*lines, "  " * indent + sql[start:]])


def _caveats(workspace: Workspace, lab: Lab, assets: set[str]) -> tuple[str, ...]:
    """An incident's summary can quote labels from the data, so only its kind of cause is given."""
    with workspace.store.reading() as tx:
        facts, incidents = tx.facts(), tx.incidents(open_only=True)
    found = [
        f"{incident.id} is open and reaches {', '.join(map(lab.label, sorted(reached)))} "
        f"({incident.cause.kind.replace('_', ' ')}), so the answer may be wrong."
        for incident in incidents
        if incident.target == lab.warehouse.identity
        and not incident.is_about_cost
        and (reached := assets & incident.touched)
    ]
    found += [
        f"{fact.id}, about {lab.label(fact.asset)}: {fact.text}"
        for fact in facts
        if fact.status == "promoted" and fact.asset in assets and not fact.metric
    ]
    return tuple(found)


def _label(value: Scalar) -> str:
    return "(null)" if value is None else " ".join(str(value).splitlines())


def _amount(value: Scalar) -> str:
    if isinstance(value, float):
        return f"{value:,.15g}"
    return f"{value:,}" if type(value) is int else _label(value)
