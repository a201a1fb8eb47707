"""The columns by which a model's rows are paired with their earlier selves."""

from collections.abc import Collection, Sequence
from itertools import combinations

from trueup.features.review.data.rows import Side
from trueup.measure.column_roles import declared_key, is_identifier
from trueup.measure.lab import Lab
from trueup.sql.build import fill

_MOST_TRIED = 16


def key_of(
    lab: Lab, asset: str, old: Side, columns: Sequence[str], unchanged: Collection[str]
) -> tuple[str, ...]:
    """The declared one, else the likeliest that is unique on the base. None if there is none."""
    declared = declared_key(lab, asset)
    outputs = lab.lineage[asset].outputs
    labels = [c for c in columns if is_identifier(c) or old.kind(c) not in ("integer", "number")]
    labels = [c for c in labels if not old.is_float(c) and old.kind(c) != "other"]
    ids = [c for c in labels if is_identifier(c)]
    likely = [
        tuple(c for c in columns if c in outputs and outputs[c].grouped),
        *((c,) for c in dict.fromkeys((*ids[:4], *labels[:1]))),
        *combinations(ids[:4], 2),
        *(tuple(labels[:n]) for n in (2, 3, 4)),
        tuple(labels),
    ]
    # A column that the change rewrites would show each of its rows as removed and added.
    likely.sort(key=lambda key: not set(key) <= set(unchanged))
    usable = (key for key in (declared, *likely) if key and set(key) <= set(columns))
    tried = list(dict.fromkeys(usable))[:_MOST_TRIED]
    # As a row even of one column, so that null counts as a value.
    distinct = [fill("count(distinct ($v, 0))", v=list(map(old.text, key))) for key in tried]
    rows, *counts = old.aggregate([fill("count(*)"), *distinct])
    unique = (key for key, count in zip(tried, counts, strict=True) if count == rows)
    return next((key for key in unique if rows > 1 or key == declared), ())
