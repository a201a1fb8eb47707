"""PostgreSQL. sqlglot translates the templates as they are, but for TRY_CAST."""

from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, fill, lit, name, table
from trueup.sql.dialects.base import Dialect
from trueup.sql.dialects.calls import call
from trueup.sql.dialects.duckdb import find_schema, text_forms
from trueup.sql.time import ISO_DAY

CASTABLE_TIME = (
    f"^{ISO_DAY}([ T]("
    "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)?|24:00(:00([.]0{1,20})?)?"
    "|(0[1-9]|1[0-2]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,20})?)? ?[AaPp][Mm]"
    ")( ?(Z|UTC|GMT|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?))?)? *$"
)


def _try_cast(node: exp.TryCast) -> Node:
    """One value that cannot be cast fails the query, and `pg_input_is_valid` needs version 16."""
    if not node.to.is_type("timestamp", "timestampntz", "timestamptz"):
        return node  # which `render` refuses
    day = call("to_jsonb", fill("left($text, 10)", text=node.this))
    path, no_variables, silent = lit('$.datetime("YYYY-MM-DD")'), lit("{}"), exp.true()
    return fill(
        "case when regexp_matches($text, $castable) and $real_day then $time end",
        real_day=call("jsonb_path_exists", day, path, no_variables, silent),
        text=node.this,
        castable=CASTABLE_TIME,
        time=exp.Cast(this=node.this.copy(), to=node.to),
    )


# Default privileges have opened the new table. Revoking them does nothing against
# pg_read_all_data or the owner's members, whom only row-level security keeps from the original.
_RESTRICT = """
    declare
        saved regclass := {copy};
        original pg_class := (select c from pg_class c where c.oid = {original}::regclass);
        who text;
    begin
        for who in
            select distinct case a.grantee when 0 then 'public' else a.grantee::regrole::text end
            from pg_class c, aclexplode(c.relacl) a where c.oid = saved and a.grantee <> c.relowner
        loop
            execute format('revoke all on %s from %s cascade', saved, who);
        end loop;
        if original.relrowsecurity then
            execute format('alter table %s enable row level security', saved);
            execute format('create policy trueup on %s using (current_user in (%L, %L))',
                saved, current_user, {reader});
            if original.relforcerowsecurity or not pg_has_role(original.relowner, 'usage') then
                execute format('alter table %s force row level security', saved);
            end if;
        end if;
    end"""


class Postgres(Dialect):
    rules = {exp.TryCast: _try_cast}
    first_copy = "distinct on"
    hashes_whole_rows = True
    counts_cheaply = False
    shares_reads = True
    locks = True

    def value_hash(self, text: Node) -> Node:
        return fill("hashtextextended($v, 0) % 1000003", v=text)

    def quick_hash(self, values: Sequence[Node]) -> Node:
        row = exp.Anonymous(this="row", expressions=list(values))
        return fill("hashtextextended(cast($row as text), 0)", row=row)

    def row_hash(self, columns: Sequence[Column]) -> Node:
        bits = "('x' || substr(md5(trueup_row::text), 1, 15))::bit(60)::bigint"
        return sqlglot.parse_one(bits, dialect=self.name)

    def text_forms(self) -> Node:
        return text_forms()

    def session_zone(self) -> Node:
        return fill("select current_setting('TimeZone')")

    def lock(self, relation: Relation) -> list[str]:
        return [f"lock table {table(relation).sql(self.name)} in share row exclusive mode"]

    def find_schema(self, of: Relation) -> Node:
        """Even with IF NOT EXISTS, CREATE SCHEMA asks for the right to create schemas."""
        return find_schema(of)

    def create_schema(self, of: Relation) -> Node:
        return super().create_schema(of.but(database=None))

    def restrict(self, copy: Relation, original: Relation, reader: str | None = None) -> list[Node]:
        def quoted(text: str) -> str:
            return lit(text).sql(self.name)

        body = _RESTRICT.format(
            copy=quoted(table(copy).sql(self.name)),
            original=quoted(table(original).sql(self.name)),
            reader=quoted(reader) if reader else "current_user",
        )
        return [exp.Command(this="DO", expression=quoted(body))]

    def let_read(self, relation: Relation, role: str) -> list[Node]:
        schema = exp.Table(this=name(relation.namespace))
        return [
            exp.Grant(
                privileges=[exp.GrantPrivilege(this=exp.var(privilege))],
                kind=kind,
                securable=on,
                principals=[exp.GrantPrincipal(this=name(role))],
            )
            for privilege, kind, on in (
                ("USAGE", "SCHEMA", schema),
                ("SELECT", "TABLE", table(relation)),
            )
        ]


DIALECT = Postgres("postgres")
