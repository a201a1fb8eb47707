"""Branches of a small star schema, reviewed with real dbt."""

import json
import os

import psycopg
import pytest
from faults.shop import OWNER, Shop
from ruamel.yaml import YAML

from trueup.cli import run
from trueup.demo.databases import DuckDB, Postgres
from trueup.features.review.comment import comment
from trueup.features.review.review import Review
from trueup.features.review.settings import FailOn

pytestmark = pytest.mark.xdist_group("data diff")
stories = pytest.mark.stories

PRODUCTS, SALES, BUYERS = "models/products.sql", "models/sales.sql", "models/buyers.sql"
TOTALS, REGIONS, PRICES = "models/totals.sql", "seeds/regions.csv", "snapshots/prices.sql"
TIED = "models/tied.sql"
FILES = {
    ".gitignore": "target/\nlogs/\n.user.yml\n*.duckdb*\ntrueup.yml\n",
    "dbt_project.yml": "name: star\nprofile: star\nmodels: {+materialized: table}\n",
    REGIONS: "country,region\nDE,Europe\nFR,Europe\nBR,Americas\n",
    "models/star.yml": """
sources: [{name: raw, tables: [{name: lines}, {name: items}, {name: kinds}, {name: people}]}]
exposures:
  - {name: board, type: dashboard, owner: {name: Finance}, depends_on: ["ref('totals')"]}
unit_tests:
  - name: sums_amounts
    model: totals
    given: [{input: "ref('sales')", rows: [{amount: 2}, {amount: 3}]}]
    expect: {rows: [{revenue: 5}]}
""",
    PRODUCTS: """with i as (select * from {{ source('raw', 'items') }})
select
    i.item_id,
    i.title,
    k.category
from i
join {{ source('raw', 'kinds') }} as k on k.kind_id = i.kind_id
""",
    SALES: """{{ config(materialized='incremental') }}
select l.line_id, l.sold_on, p.category, l.amount
from {{ source('raw', 'lines') }} as l
join {{ ref('products') }} as p on p.item_id = l.item_id
{% if is_incremental() %} where l.line_id > (select max(line_id) from {{ this }}) {% endif %}
""",
    TOTALS: "select category, sum(amount) as revenue from {{ ref('sales') }} group by 1\n",
    BUYERS: """select p.person_id, p.gender, r.region, '{{ run_started_at }}' as built
from {{ source('raw', 'people') }} as p
join {{ ref('regions') }} as r on r.country = p.country
""",
    "models/wide.sql": """select 1 as one
{% for c in adapter.get_columns_in_relation(ref('buyers')) %}, {{ c.name }}{% endfor %}
from {{ ref('buyers') }}
""",
    PRICES: """{% snapshot prices %}
{{ config(target_schema='snap', unique_key='item_id', strategy='check', check_cols='all') }}
select item_id, 10 as price from {{ source('raw', 'items') }}
{% endsnapshot %}
""",
    TIED: """with lines as (select * from {{ source('raw', 'lines') }}),
ranked as (
    select *, row_number() over (partition by item_id order by sold_on > '2026-05-05') as n
    from lines
),
listed as (select item_id, string_agg(line_id || '', ',') as ids from lines group by 1)
select item_id, line_id, ids,
    amount
from ranked join listed using (item_id) where n = 1
""",
    "models/price_list.sql": """select item_id, price from {{ ref('prices') }}
where dbt_valid_to is null
""",
}
TABLES = {
    "kinds": "select * from (values (0, 'Bikes'), (1, 'Parts'), (2, 'Wear')) "
    "as t(kind_id, category)",
    "items": "select n as item_id, 'T' || n as title, n % 3 as kind_id, "
    "case when n < 30 then n % 3 else 0 end as brand_id from generate_series(0, 59) as t(n)",
    "lines": "select n as line_id, date '2026-05-01' + cast(n / 60 - 0.499 as int) as sold_on, "
    "n % 60 as item_id, "
    "cast(0.1 as double precision) * (1 + n % 7) as amount from generate_series(0, 599) as t(n)",
    "people": "select n as person_id, case when n % 2 = 0 then 'f' else 'm' end as gender, "
    "case when n < 2 then 'FR' when n < 22 then 'BR' else 'DE' end as country "
    "from generate_series(0, 59) as t(n)",
}


def create(folder, database):
    for path, text in FILES.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    star = Shop(folder, database)
    os.environ.update(database.env())
    write_profile(folder, database.output())
    star.git("init", "-q", "-b", "main")
    star.git("config", "user.email", OWNER)
    star.git("config", "user.name", "Owner")
    star.commit("Start", "2026-01-05T09:00:00Z")
    star.sql("create schema raw", *(f"create table raw.{t} as {q}" for t, q in TABLES.items()))
    assert star.dbt("build") == 0
    return star


def write_profile(folder, output):
    prod = {**output, "schema": "marts", "threads": 1}
    YAML().dump({"star": {"target": "prod", "outputs": {"prod": prod}}}, folder / "profiles.yml")


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("star")
    return create(folder, DuckDB(folder / "star.duckdb"))


@pytest.fixture
def star(_built):
    _built.git("checkout", "-qfB", "branch", "main")
    _built.configure()
    return _built


@pytest.fixture
def review(capsys):
    def call(star, status, *more):
        capsys.readouterr()
        actual = run(
            ["review", "--base", "main", "--json", "--project-dir", str(star.folder), *more]
        )
        report = json.loads(capsys.readouterr().out)
        assert actual == status, report
        return Review.model_validate(report)

    return call


def diffs(report):
    return {one.asset.rpartition(".")[2]: one for one in report.diffs}


def counts(report):
    return {name: (d.added, d.removed, d.changed, d.columns) for name, d in diffs(report).items()}


def wrong_key(star):
    star.edit(PRODUCTS, "i.title,", "lower(i.title) as title,")
    star.edit(PRODUCTS, "= i.kind_id", "= i.brand_id")


WRONG_KEY = {
    "totals": (0, 0, 3, {"revenue": 3}),
    "products": (0, 0, 60, {"title": 60, "category": 20}),
    "sales": (0, 0, 200, {"category": 200}),
}
NEW_REGION = {
    "regions": (0, 0, 2, {"region": 2}),
    "buyers": (0, 0, 22, {"region": 22}),
    "wide": (0, 0, 22, {"region": 22}),
}


def new_region(star):
    star.edit(REGIONS, "FR,Europe\nBR,Americas", "FR,Gaul\nBR,Latam")


@stories
def test_a_wrong_join_key_is_counted_placed_and_fails_until_it_is_acknowledged(star, review):
    star.configure(more="review: {fail_on: {rows: 0.1, select: [totals]}}\n")
    wrong_key(star)
    report = review(star, 1)
    assert counts(report) == WRONG_KEY and report.diffs[0].asset == "model.star.totals"
    assert [(one.line, one.columns) for one in diffs(report)["products"].lines] == [
        (4, ("title",)),
        (7, ("category",)),
    ]
    assert {(f.rule, f.severity, f.file, f.line) for f in report.findings} == {
        ("data_change", "error", PRODUCTS, 7),
        ("needs_full_refresh", "warning", PRODUCTS, 7),
    }
    [by_category] = diffs(report)["sales"].breakdowns
    [(parts,)] = star.sql("select revenue from marts.totals where category = 'Parts'")
    assert {m.label: m.before for m in by_category.moves}["Parts"] == pytest.approx(parts)
    assert diffs(report)["totals"].breakdowns == ()  # each group there is one of its rows
    assert "numbers change in 3 models" in comment(report).partition("\n")[0]

    star.commit("Go by brand\n\nChanges-data: products")
    assert all(one.acknowledged for one in review(star, 0).diffs)


@stories
def test_a_refactoring_is_identical(star, review):
    star.edit(PRODUCTS, "with i as", "with item as")
    star.edit(PRODUCTS, "from i\n", "from item as i\n")
    star.edit(PRODUCTS, "i.item_id,\n    i.title,", "i.title,\n    i.item_id,")
    star.edit(SALES, "l.amount", "l.amount / 3 * 3 + 1 - 1 as amount")
    report = review(star, 0)
    assert (report.verdict, report.diffs, report.findings) == ("identical", (), ())
    assert comment(report).startswith("### trueup: no findings; identical results\n")
    assert "3 models not compared" in comment(review(star, 0, "--no-data")).partition("\n")[0]


@stories
def test_a_date_that_becomes_its_midnight_changes_only_its_type(star, review):
    star.edit(SALES, "l.sold_on", "cast(l.sold_on as timestamp) as sold_on")
    report = review(star, 0)
    assert (report.verdict, report.diffs) == ("columns_change", ())


@stories
def test_rows_that_tie_are_no_change_and_hide_none(star, review):
    star.edit(TIED, "'lines') }}),", "'lines') }} order by line_id desc),")
    [tied] = review(star, 0).comparisons
    assert (tied.verdict, tied.unstable_columns) == ("unstable", ("line_id", "ids"))

    star.edit(
        TIED, "    amount\n", "    amount + case when item_id < 2 then 1 else 0 end as amount\n"
    )
    [diff] = review(star, 0).diffs
    assert (diff.changed, diff.columns) == (2, {"amount": 2})
    assert [(one.line, one.confirmed) for one in diff.lines] == [(8, True)]


@stories
def test_seeds_snapshots_and_introspection_are_built_and_small_groups_stay_hidden(star, review):
    new_region(star)
    star.edit(BUYERS, "p.gender,", "p.gender, p.country,")
    star.edit(PRICES, "10 as price", "11 as price")
    report = review(star, 0)
    raised = (0, 0, 60, {"price": 60})
    assert counts(report) == NEW_REGION | {"prices": raised, "price_list": raised}
    [wide] = (one for one in report.comparisons if one.asset == "model.star.wide")
    assert (wide.columns_added, wide.unstable_columns) == (("country",), ("built",))
    assert "Gaul" not in report.model_dump_json() and "Latam" in comment(report)
    assert star.sql("select max(price) from snap.prices") == [(10,)]
    assert counts(review(star, 0)) == counts(report)  # now dbt has parsed the seed in another copy


@stories
def test_unstable_and_sensitive_values_are_not_shown_as_changes(star, review):
    star.edit(BUYERS, "p.gender,", "upper(p.gender) as gender,")
    star.edit(BUYERS, "r.region,", "r.region || random() as region,")
    star.edit("models/price_list.sql", "item_id, price", "item_id, price + random() as price")
    mails = (
        "select distinct 'u' || kind_id || '@example.com' as m from {{ source('raw', 'kinds') }}"
    )
    (star.folder / "models/wide.sql").write_text(f"pivot ({mails}) on m using count(*)")
    report = review(star, 0)
    assert diffs(report).keys() == {"buyers"} and "@example" not in report.model_dump_json()
    buyers = diffs(report)["buyers"]
    assert (buyers.columns, buyers.breakdowns) == ({"gender": 60}, ())
    assert "unstable results in 2 models, 1 model not compared" in comment(report)


@stories
def test_a_unit_test_and_a_stored_table_that_lacks_a_column_fail_the_review(star, review):
    star.edit(SALES, "l.amount", "l.amount, l.item_id")
    star.edit(TOTALS, "sum(amount) as revenue", "max(amount) as revenue, max(item_id) as top")
    said = {one.rule: one.message for one in review(star, 1).findings if one.severity == "error"}
    assert said.keys() == {"failing_test", "needs_full_refresh"}
    assert (
        "sums_amounts" in said["failing_test"] and "totals will fail" in said["needs_full_refresh"]
    )


@stories
def test_sql_that_fails_only_on_rows_is_an_error_also_in_a_new_column_or_model(star, review):
    star.configure(more="review: {fail_on: {not_compared: true}}\n")
    star.edit(PRODUCTS, "i.title,", "cast(i.title as integer) as title,")
    star.edit(TIED, "    amount\n", "    amount, cast(ids as date) as day\n")
    fresh = "select cast(category as integer) as n from {{ source('raw', 'kinds') }}"
    (star.folder / "models/fresh.sql").write_text(fresh)
    star.commit("Cast\n\nChanges-data: product")
    report = review(star, 1)
    assert [(f.rule, f.file) for f in report.findings if f.severity == "error"] == [
        ("sql_error", file) for file in ("models/fresh.sql", PRODUCTS, TIED)
    ]
    assert "Bikes" not in report.model_dump_json() and "Did you mean products" in report.notes[0]


@stories
def test_a_branch_cannot_slip_past_the_limits(star, review):
    star.configure(more="review: {fail_on: {rows: 0, select: ['path:models/tied.sql', tide]}}\n")
    star.edit(TIED, "    amount\n", "    amount * 0.8 as net\n")
    (star.folder / "models/old").mkdir(exist_ok=True)
    star.git("mv", TIED, "models/old/tied.sql")
    star.edit("models/price_list.sql", "select", "{{ config(materialized='incremental') }} select")
    star.edit(SALES, "(select max(line_id)", "( select max( line_id )")
    report = review(star, 1)
    assert [(f.severity, f.message.split(".")[0][:40]) for f in report.findings] == [
        ("error", "tied loses amount"),
        ("warning", "`review"),
        ("warning", "price_list is incremental with no `uniqu"),
    ]
    unchecked = [one.asset for one in report.comparisons if one.is_unchecked]
    assert unchecked == ["model.star.price_list"]


@pytest.mark.parametrize("wrong", [{"rows": 5}, {"totals": 1}, {"select": ["marts"]}])
def test_limits_that_could_never_fail_are_refused(wrong):
    with pytest.raises(ValueError, match=r"shares below 1|fails nothing"):
        FailOn.model_validate(wrong)


@stories
def test_the_scan_after_a_merge_raises_only_what_was_not_acknowledged(tmp_path, capsys):
    star = create(tmp_path, DuckDB(tmp_path / "star.duckdb"))
    star.configure(level=1)

    def merge(path, old, new, message):
        star.git("checkout", "-qB", "branch")
        star.edit(path, old, new)
        star.commit(message, "2026-05-10T09:00:00Z")
        star.git("checkout", "-q", "main")
        dated = {"GIT_COMMITTER_DATE": "2026-05-10T10:00:00Z"}
        star.git("merge", "-q", "--no-ff", "-m", "Merge", "branch", env=dated)
        assert star.dbt("run", "--full-refresh") == 0
        return scan()

    def scan():
        capsys.readouterr()
        run(["scan", "--json", "--as-of", "2026-05-11T06:00:00Z", "--project-dir", str(tmp_path)])
        return [one["cause"]["kind"] for one in json.loads(capsys.readouterr().out)["incidents"]]

    assert scan() == []
    assert merge(SALES, "l.amount", "l.amount * 2 as amount", "Gross\n\nChanges-data: sales") == []
    assert merge(SALES, "* 2", "* 3", "More\n\nChanges-data: buyers") == ["code_change"]


@pytest.mark.sandbox
def test_the_sandbox_compares_and_builds_too(star, review, plain_dbt):
    star.configure(more="privacy: {min_group_size: 25}\n")
    new_region(star)
    star.commit("Redraw the regions")
    report = review(star, 0, "--sandbox")
    assert counts(report) == NEW_REGION and "Latam" not in report.model_dump_json()


@pytest.mark.postgres
def test_on_postgres_a_seed_is_compared_once_there_is_a_scratch_role(
    postgres, tmp_path, review, plain_dbt
):
    (folder := tmp_path / "star").mkdir()
    star = create(folder, Postgres(postgres.url))
    star.git("checkout", "-qb", "branch")
    wrong_key(star)
    new_region(star)
    report = review(star, 0)
    assert counts(report) == WRONG_KEY and report.untested == ("sums_amounts",)
    assert "3 models not compared, unit tests not run" in comment(report)

    role = f"scratch_{postgres.dbname}"
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        admin.execute(f"create role {role} login password 'scratch-only' in role pg_read_all_data")
        admin.execute(f"create schema scratch authorization {role}")
    own = {"user": role, "password": "scratch-only", "schema": "marts"}
    output = {"prod": star.database.output() | own | {"threads": 1}}
    YAML().dump({"star": {"target": "prod", "outputs": output}}, tmp_path / "profiles.yml")
    star.configure(more=f"sandbox: {{profiles_dir: '{tmp_path}'}}\n")
    star.commit("Go by brand, and redraw the regions")
    for report in (review(star, 0), review(star, 0, "--sandbox")):
        assert counts(report) == WRONG_KEY | NEW_REGION and not report.untested, comment(report)
