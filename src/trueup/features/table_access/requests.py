"""Dry-running a request against the warehouse's privileges, and sending it to the owners."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from itertools import count

from sqlglot import exp

from trueup.approve import requests
from trueup.core.assets import Relation
from trueup.core.base import digest, utc_now
from trueup.core.errors import InputError, QueryError, RefusedError, suggest
from trueup.core.plans import Plan, Proposal
from trueup.execute.open_ports import can_write_here, write_profile
from trueup.features.privacy.report import last_classified
from trueup.features.privacy.settings import PRIVACY
from trueup.features.table_access import leases, statements
from trueup.features.table_access.alternatives import Alternative, alternatives
from trueup.features.table_access.dry_run import Estate, Outcome
from trueup.features.table_access.effective_rights import Table
from trueup.features.table_access.policies import Policies
from trueup.features.table_access.postgres import beyond, read_privileges
from trueup.features.table_access.sensitive_columns import Sensitivity
from trueup.features.table_access.settings import DATA_ACCESS
from trueup.features.table_access.steps import GiveAccess
from trueup.features.table_access.types import (
    READABLE,
    Ask,
    Holding,
    Privileges,
    Right,
    Wanted,
    path_of,
)
from trueup.features.table_access.unity_catalog import UnityCatalog
from trueup.measure.lab import Lab
from trueup.measure.wording import listed, short
from trueup.sql.build import fill, lit, render
from trueup.sql.dialects import dialect_named
from trueup.workspace.scan_history import load_history, open_lab
from trueup.workspace.workspace import Workspace, refusals_audited


def source_kinds(lab: Lab) -> dict[str, str]:
    """Each one's TABLE_TYPE, with a query for each schema. One that is refused is left out."""
    schemas: dict[Relation, dict[str, str]] = defaultdict(dict)
    for asset in map(lab.graph.__getitem__, lab.catalog):
        if asset.kind == "source" and asset.relation:
            schemas[asset.relation.but(name="")][asset.id] = asset.relation.name
    found: dict[str, str] = {}
    for schema, names in schemas.items():
        listing = dialect_named(lab.dialect).list_tables(schema, ["information_schema"])
        assert listing
        query = fill(
            "select TABLE_NAME, TABLE_TYPE from $t where TABLE_SCHEMA = $s and TABLE_NAME in ($n)",
            t=listing.find(exp.Table),
            s=schema.namespace,
            n=[lit(name) for name in names.values()],
        )
        with suppress(QueryError):
            kinds = {row[0]: str(row[1]) for row in lab.warehouse.rows(render(query, lab.dialect))}
            found |= {id: kinds[name] for id, name in names.items() if name in kinds}
    return found


LAST_CHECK = "access check", "last"
_REBUILT = ("table", "view")


class Offer(Alternative):
    command: str


class AccessCheck(Outcome):
    target: str
    applied_by: str  # trueup, the owner, or nobody where the engine has no privileges
    granting: tuple[str, ...]
    revoking: tuple[str, ...]
    alternatives: tuple[Offer, ...]
    notes: tuple[str, ...]
    by: str
    at: datetime


class AccessChecker:
    """The project's tables and privileges as they are now."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.settings = workspace, DATA_ACCESS.of(workspace.config)
        self.lab, self.unity = (
            open_lab(workspace, load_history(workspace)),
            self.settings.unity_catalog,
        )
        self.engine = "unity" if self.unity else self.lab.dialect
        self.target = self.unity.url.rstrip("/") if self.unity else workspace.warehouse.identity
        self.reads_privileges = self.engine in READABLE
        self.by_hand = not (self.settings.apply and self.reads_privileges)

    def ask(
        self, principal: str, assets: Sequence[str], columns: Sequence[str], duration: str, why: str
    ) -> Ask:
        """A column is `name`, or `asset.name` where there are several assets."""
        chosen: dict[str, list[str]] = {self._asset(name): [] for name in assets}
        for given in columns:
            asset, name = next(iter(chosen)), given
            if "." in given and (len(chosen) > 1 or given not in self._tables[asset].columns):
                holder, _, name = given.rpartition(".")
                asset = self._asset(holder)
            elif len(chosen) > 1:
                raise InputError(f"Say which asset has the column {given}: write ASSET.{given}.")
            if asset not in chosen:
                raise InputError(f"{given} is in none of the assets asked for. Add its asset.")
            chosen[asset].append(self._column(asset, name))
        if columns and self.engine not in statements.BY_COLUMN:
            raise InputError(
                "Only PostgreSQL and MySQL grant single columns. Ask for the whole asset, and "
                "`trueup access check` looks for a model without the sensitive ones."
            )
        wanted = (Wanted(asset=a, columns=tuple(dict.fromkeys(c))) for a, c in chosen.items())
        principal = self._principal(statements.spelt(self.engine, principal))
        return Ask(principal=principal, wanted=tuple(wanted), duration=duration, reason=why)

    def dry_run(self, ask: Ask) -> Outcome:
        """Raises InputError if something that it names has gone since it was made."""
        self._principal(ask.principal)
        for wanted in ask.wanted:
            asset = self._asset(wanted.asset)
            for column in wanted.columns:
                self._column(asset, column)
        return self._estate.dry_run(ask)

    def check(self, ask: Ask) -> AccessCheck:
        outcome, grants = self.dry_run(ask), self.engine in statements.WITH_GRANTS
        given = (self.engine, ask.principal, outcome.rights if grants else ())
        others = alternatives(self._estate, outcome, self.engine in statements.BY_COLUMN)
        return AccessCheck(
            **dict(outcome),
            target=self.target,
            applied_by="nobody" if not grants else "the owner" if self.by_hand else "trueup",
            granting=statements.granting(*given),
            revoking=statements.revoking(*given, self.kept(ask.principal)),
            alternatives=tuple(Offer(**dict(a), command=self._command(a.ask)) for a in others),
            notes=tuple(self._notes(outcome)),
            by=self.workspace.actor,
            at=utc_now(),
        )

    def kept(self, principal: str) -> tuple[Right, ...]:
        """Its lasting grants on single columns."""
        own = (h.right for h in self._estate.lasting.holdings if h.grantee == principal)
        return tuple(sorted({right for right in own if right.on == "column"}, key=str))

    def principals(self) -> frozenset[str] | None:
        """None where they cannot be listed. One table is asked about, to try the credentials."""
        return self._privileges(list(self._tables.values())[:1]).principals

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return source_kinds(self.lab) if self.engine in statements.KINDS else {}

    @cached_property
    def _tables(self) -> dict[str, Table]:
        tables, catalog = {}, self.unity.catalog if self.unity else None
        for id, columns in self.lab.catalog.items():
            asset = self.lab.graph[id]
            if asset.relation is None or asset.external_sql:
                continue
            relation = asset.relation.but(database=asset.relation.database or catalog)
            if self.unity and not relation.database:
                raise InputError(
                    f"dbt names no catalog for {relation}. Set `data_access.unity_catalog.catalog`."
                )
            path = path_of(relation)
            tables[id] = Table(
                tuple(statements.to_enter(self.engine, path)),
                statements.to_read(self.engine, path, self._kinds.get(id, asset.materialized)),
                {c.name: Right(on="column", path=(*path, c.name)) for c in columns},
            )
        return tables

    @cached_property
    def _estate(self) -> Estate:
        config = self.workspace.config
        policies = Policies(self.settings, self.lab.graph, config.domains)
        with self.workspace.store.reading() as tx:
            here = leases.standing(tx) if self.reads_privileges else leases.live(tx)
            here = [one for one in here if one.step.target == self.target]
        leased = {Holding(grantee=one.step.principal, right=r) for one in here for r in one.added}
        found = self._privileges(self._tables.values())
        lasting = found.but(holdings=tuple(h for h in found.holdings if h not in leased))
        if self.reads_privileges:
            leased &= {*found.holdings}
        classified = last_classified(self.workspace).columns
        sensitivity = Sensitivity(self.lab, classified, PRIVACY.of(config).sample_rows)
        return Estate(self.lab, self._tables, lasting, leased, policies, sensitivity)

    def _privileges(self, tables: Iterable[Table]) -> Privileges:
        if self.unity:
            rights = (r for table in tables for r in (*table.entering, table.whole))
            with closing(UnityCatalog(self.unity)) as catalog:
                return catalog.privileges(dict.fromkeys(rights))
        return read_privileges(self.lab.warehouse) if self.reads_privileges else Privileges()

    def _asset(self, name: str) -> str:
        asset = self.lab.graph.resolve(name)
        if asset.id not in self._tables:
            raise InputError(
                f"{asset.label} is no table or view in the warehouse. Build it, or name another."
            )
        return asset.id

    def _column(self, asset: str, name: str) -> str:
        known = self._tables[asset].columns
        found = name if name in known else next((c for c in known if c.lower() == name.lower()), "")
        if not found:
            hint = suggest(name, known) or f" It has {listed(known, 20)}."
            raise InputError(f"{short(asset)} has no column {name}.{hint}")
        return found

    def _principal(self, name: str) -> str:
        if name.casefold().removeprefix("role:") in ("public", "account users"):
            raise InputError(f"{name} stands for everybody. Name a person, a role or a group.")
        known = self._estate.lasting.principals
        if known is not None and name not in known:
            step = self._estate.lasting.unlisted or "Create it first."
            hint = suggest(name, known) or f" {step}"
            raise InputError(f"{self.target} knows no principal {name}.{hint}")
        return name

    def _notes(self, outcome: Outcome) -> list[str]:
        unsampled, graph = self._estate.sensitivity.unsampled, self.lab.graph
        notes = [
            f"{short(e.asset)} could not be sampled, so only names and marks say what is "
            f"sensitive in it: {unsampled[e.asset]}"
            for e in outcome.effects
            if e.asset in unsampled
        ]
        if self._estate.lasting.unlisted:
            notes.append(self._estate.lasting.unlisted)
        assets = [graph[wanted.asset] for wanted in outcome.ask.wanted]
        rebuilt = [a.label for a in assets if a.kind == "model" and a.materialized in _REBUILT]
        if self.engine == "postgres" and outcome.rights and rebuilt:
            notes.append(
                f"The grant goes when dbt next builds {listed(rebuilt)}, and must then be asked "
                "for again."
            )
        unsure = [a.label for a in assets if a.kind == "source" and a.id not in self._kinds]
        if self.engine in statements.KINDS and unsure:
            notes.append(f"The kind of {listed(unsure)} could not be read. For a view, write VIEW.")
        if self.engine not in statements.WITH_GRANTS:
            notes.append(f"{self.engine} has no GRANT. Give access where its files are kept.")
        elif not self.reads_privileges:
            notes.append(
                f"trueup does not read the roles and privileges of {self.engine}. Only approved "
                "requests count as held, and policies go by the principal's own name."
            )
        elif self.by_hand:
            notes.append("An owner runs the SQL. With `data_access.apply: true` trueup does.")
        elif self.engine == "postgres" and outcome.rights and can_write_here(self.workspace):
            writer = write_profile(self.workspace)
            if refused := beyond(self.lab.warehouse, writer, outcome.rights):
                notes.append(
                    "The grant would fail: the write profile's role may not let others "
                    f"{listed(map(str, refused))}. Make it the owner, or grant it that WITH GRANT "
                    "OPTION, before the request is approved."
                )
        if not outcome.rights:
            notes.append(f"{outcome.ask.principal} can read all of it already, with no expiry.")
        return notes

    def _command(self, ask: Ask) -> str:
        def named(id: str) -> str:
            try:
                label = self.lab.label(id)
                return label if self._asset(label) == id else id
            except InputError:  # two assets go by that label
                return id

        words = ["trueup", "access", "request", ask.principal]
        words += [named(wanted.asset) for wanted in ask.wanted]
        for wanted in ask.wanted:
            prefix = f"{named(wanted.asset)}." * (len(ask.wanted) > 1)
            words += [word for column in wanted.columns for word in ("-c", prefix + column)]
        return shlex.join([*words, "--for", ask.duration, "--reason", ask.reason or "WHY"])


def check(desk: AccessChecker, ask: Ask) -> AccessCheck:
    found = desk.check(ask)
    with desk.workspace.store.transaction() as tx:
        tx.remember(*LAST_CHECK, found.model_dump(mode="json"))
    return found


def request(desk: AccessChecker, ask: Ask) -> Proposal:
    workspace, found = desk.workspace, check(desk, ask)
    with refusals_audited(workspace, "access", workspace.store.project):
        if found.conflicts:
            offers = (f"{one.summary}: `{one.command}`." for one in found.alternatives)
            raise RefusedError(" ".join((against_policy(found), *offers)))
        if not found.granting:
            raise RefusedError(f"There is nothing to grant. {found.notes[-1]}")
    # The same request is one proposal while it waits, and a new lease once that one has begun.
    with workspace.store.reading() as tx:
        keys = (digest([desk.target, ask.model_dump(mode="json"), n])[:20] for n in count())
        key = next(key for key in keys if not leases.find(tx, key))
    assets = tuple(effect.asset for effect in found.effects)
    step = GiveAccess(
        lease=key,
        engine=desk.engine,
        target=desk.target,
        by_hand=desk.by_hand,
        principal=ask.principal,
        assets=assets,
        ask=ask,
        rights=found.rights,
        kept=desk.kept(ask.principal),
        exposes=exposed(found),
        granting=found.granting,
        revoking=found.revoking,
    )
    asked = listed(short(wanted.asset) for wanted in ask.wanted)
    proposal = Proposal(
        kind="request",
        title=f"Let {ask.principal} read {asked} for {ask.duration}",
        detail="\n".join(_told(found)),
        assets=assets,
        plan=Plan(target=desk.target, steps=(step,), undo="Takes back what this request added."),
    )
    return requests.propose(workspace, proposal)


def against_policy(outcome: Outcome) -> str:
    return " ".join(f"Policy {one.policy}: {one.message}" for one in outcome.conflicts[:10])


def exposed(outcome: Outcome) -> tuple[str, ...]:
    return tuple(f"{short(one.asset)}.{one.column}" for one in outcome.sensitive)


def _told(found: AccessCheck) -> list[str]:
    sensitive = [f"{short(one.asset)}.{one.column} ({one.why})" for one in found.sensitive]
    lines = {
        "Reason": found.ask.reason,
        "Sensitive columns": listed(sensitive, 50) or "none",
        "Also gets it": listed(found.heirs, 50),
        "Also opens": listed((short(e.asset) for e in found.effects if not e.asked), 50),
        "Would do with less": "; ".join(one.summary for one in found.alternatives),
    }
    return [*(f"{label}: {text}" for label, text in lines.items() if text), *found.notes]
