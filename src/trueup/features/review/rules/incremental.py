"""Merges that fail or mislead because a stored incremental table is not rebuilt."""

from collections.abc import Iterator, Sequence

from trueup.features.review import locations
from trueup.features.review.change import Change, Version
from trueup.features.review.types import Comparison, Diff, Remark
from trueup.graph.tracing import Ref
from trueup.measure.wording import listed, short
from trueup.repair.jinja import mentions
from trueup.sql.kinds import fold


def stale_tables(
    change: Change,
    found: Sequence[Remark],
    comparisons: Sequence[Comparison],
    diffs: Sequence[Diff],
) -> list[Remark]:
    lab, remarks = change.new.lab, []
    for one in comparisons:
        asset = lab.graph[one.asset]
        if not (asset.is_incremental and asset.id in lab.catalog) or asset.full_refresh:
            continue
        remedy = f"Run `dbt run --full-refresh --select {asset.name}+` after the merge."
        if asset.full_refresh is False:
            remedy = "It sets `full_refresh: false`, so its table must be changed by hand."
        for fails, what in _problems(change, one, _misspelt(found, asset.id)):
            is_error = fails and not change.is_acknowledged(asset.id)
            way_out = (
                f" To say that you will, add `Changes-data: {asset.label}` to a commit's message."
            )
            remarks.append(
                Remark(
                    rule="needs_full_refresh",
                    severity="error" if is_error else "warning",
                    message=f"{asset.label} is incremental and {what}. {remedy}"
                    + way_out * is_error,
                    **locations.of_diff(change, asset.id, diffs),
                ).but(asset=asset.id)
            )
    return remarks


def doubling(change: Change) -> Iterator[Remark]:
    """Only a warning, since a model may choose its day by a variable or by the clock."""
    for id in change.edited:
        if _appends_all(change.new, id) and not _appends_all(change.old, id):
            yield Remark(
                rule="data_change",
                severity="warning",
                message=f"{change.new.lab.label(id)} is incremental with no `unique_key` and no "
                "`is_incremental()` filter, so each run adds all of its query's rows again.",
                **locations.of_edit(change, id),
            )


def _appends_all(version: Version, id: str) -> bool:
    asset = version.lab.graph.assets.get(id)
    if not (asset and asset.is_incremental):
        return False
    strategy = version.setting(id, "incremental_strategy")
    if strategy in ("insert_overwrite", "microbatch", "replace_where"):
        return False
    code = (asset.raw_sql, *map(version.read, asset.macro_paths))
    is_filtered = any("is_incremental" in (text or "") for text in code)
    return not is_filtered and (strategy == "append" or not version.setting(id, "unique_key"))


def lost_columns(change: Change, found: Sequence[Remark]) -> Iterator[str]:
    """For a static review, which does not know the branch's `on_schema_change`."""
    lab = change.new.lab
    for model in (model for model in change.models if lab.graph[model].is_incremental):
        if lost := [name for name in change.lost(model) if name not in _misspelt(found, model)]:
            yield (
                f"{lab.label(model)} is incremental and loses {listed(lost)}. Unless it sets "
                "`on_schema_change` to allow that, its runs fail until a full refresh."
            )


def _misspelt(found: Sequence[Remark], model: str) -> set[str | None]:
    """Columns that come or go only by a slip that is reported already."""
    slips = (one for one in found if one.rule == "unknown_column" and one.asset == model)
    return {name for one in slips for name in (one.column, one.likely)}


def _problems(
    change: Change, one: Comparison, misspelt: set[str | None]
) -> Iterator[tuple[bool, str]]:
    """Each with whether the next run fails."""
    lab, model = change.new.lab, one.asset
    stored = {fold(column.name, lab.dialect) for column in lab.catalog[model]}
    added, lost = one.columns_added, one.columns_removed
    if one.verdict == "not_compared" and not (added or lost):
        had = change.old.columns(model)
        added = tuple(c for c in change.new.columns(model) or () if had and c not in had)
        lost = tuple(change.lost(model))
    added = tuple(c for c in added if c not in stored and c not in misspelt)
    lost = tuple(c for c in lost if c in stored and c not in misspelt)
    policy = change.new.setting(model, "on_schema_change") or "ignore"
    under = f"with `on_schema_change: {policy}`"
    if lost and policy in ("ignore", "fail"):
        yield True, f"loses {listed(lost)}, so {under} its next run fails"
    if added and policy == "fail":
        yield True, f"gains {listed(added)}, so {under} its next run fails"
    elif added and policy == "ignore":
        readers = _readers(change, model, added)
        then = f", so {listed(readers)} will fail" if readers else ""
        yield bool(readers), f"gains {listed(added)}, which {under} its table never gets{then}"
    elif added:
        yield False, f"gains {listed(added)}, which will be null in the rows that it holds already"
    if (retyped := listed(one.columns_retyped)) and policy != "sync_all_columns":
        yield policy == "fail", f"changes the type of {retyped}, which {under} its table keeps"
    if one.verdict == "numbers_change":
        yield False, "its results change, but the rows that it holds already keep the old logic"


def _readers(change: Change, model: str, columns: Sequence[str]) -> list[str]:
    """Those that name one of the columns. A `select *` runs without them."""
    lab = change.new.lab
    named = []
    for column in columns:
        here = Ref(model, column)
        named += [reader for reader, _ in lab.lineage.uses_of(here)]
        named += [
            below.asset
            for below in lab.lineage.downstream(here)
            if mentions(lab.graph[below.asset].raw_sql, column)
        ]
    tests = (
        t for t in lab.graph.tests_of(model) if (t.column or "").lower() in map(str.lower, columns)
    )
    return [*map(short, named), *(f"the test {test.name}" for test in tests)]
