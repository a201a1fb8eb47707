"""A lender of small loans, repaid weekly, whose payment service changes its keys."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

from trueup.demo.calendar import DAYS, draws, hourly_batches, midnights, moments
from trueup.demo.story import Fault, Figure, Row, Story, Table, World

TERM_WEEKS = 26
# Borrowers choose their repayment day, and most choose pay day.
WEEKDAYS = (1.1, 1.0, 1.0, 1.1, 1.35, 0.8, 0.65)
HOURS = (2, 1, 1, 1, 1, 2, 4, 7, 11, 14, 14, 13, 14, 13, 12, 11, 11, 12, 12, 11, 9, 7, 5, 3)
PRODUCTS: dict[str, float] = {"personal": 55, "retail": 30, "auto": 15}
INSTALMENT_CENTS = {"personal": (3500, 12000), "retail": (1200, 5000), "auto": (9000, 22000)}
REGIONS: dict[str, float] = {"north": 22, "south": 31, "east": 27, "west": 20}
METHODS: dict[str, float] = {"direct_debit": 52, "card": 33, "bank_transfer": 15}


@dataclass(frozen=True)
class Loan:
    ref: str
    ledger_id: str
    borrower_id: int
    product: str
    instalment: Decimal
    opened_at: datetime


def generate(last_day: date, seed: int) -> World:
    rng = Random(seed)
    loans = _open_loans(rng, last_day)
    repayments, figures = _repay(rng, loans, last_day)
    since = midnights(last_day)[-3] + timedelta(hours=15)
    # The service is rolled out by the last two digits of the account number.
    rollout = f"""
        update raw_payments.loan_payments as payments set account_ref = keys.ledger_id
        from raw_ledger.account_map as keys
        where keys.account_ref = payments.account_ref
          and right(keys.account_ref, 2) < '12' and payments.paid_at >= timestamp '{since}'
    """
    tables = [*repayments, *_servicing(rng, loans), *_ledger(rng, loans)]
    return World(tables, Fault(since, rollout), figures)


def _open_loans(rng: Random, last_day: date) -> list[Loan]:
    """Lending starts a full term before the history does, so the book is already mature."""
    loans: list[Loan] = []
    products = draws(rng, PRODUCTS)
    for age, day in enumerate(midnights(last_day, DAYS + 7 * TERM_WEEKS)):
        count = round((70 + 0.06 * age) * WEEKDAYS[day.weekday()] * rng.gauss(1, 0.05))
        for opened_at in moments(rng, day, HOURS, count):
            returning = loans and rng.random() < 0.15
            borrower_id = rng.choice(loans).borrower_id if returning else 500_000 + len(loans)
            product = next(products)
            instalment = Decimal(rng.randint(*INSTALMENT_CENTS[product])).scaleb(-2)
            ref = f"LN{10_000 + len(loans):08d}"
            ledger_id = str(UUID(int=rng.getrandbits(128), version=4))
            loans.append(Loan(ref, ledger_id, borrower_id, product, instalment, opened_at))
    return loans


def _repay(rng: Random, loans: list[Loan], last_day: date) -> tuple[list[Table], dict[str, Figure]]:
    opened: dict[date, list[Loan]] = defaultdict(list)
    for loan in loans:
        opened[loan.opened_at.date()].append(loan)
    instalments: list[Row] = []
    payments: list[Row] = []
    matched, collected, billed = 0, Decimal(0), Decimal(0)
    methods = draws(rng, METHODS)
    for day in midnights(last_day):
        due_date = day.date()
        attempts: list[tuple[str, Decimal, str]] = []
        for week in range(1, TERM_WEEKS + 1):
            for loan in opened[due_date - timedelta(weeks=week)]:
                instalments.append(
                    (len(instalments) + 1, loan.ref, week, due_date, loan.instalment)
                )
                billed += loan.instalment
                luck = rng.random()
                if luck < 0.94:
                    attempts.append((loan.ref, loan.instalment, "settled"))
                    matched += 1
                    collected += loan.instalment
                elif luck < 0.97:
                    attempts.append((loan.ref, loan.instalment, "failed"))
                # Loans that were sold still pay through the same service, and never match.
                if rng.random() < 0.02:
                    amount = Decimal(rng.randint(2000, 14000)).scaleb(-2)
                    attempts.append((f"LN{rng.randrange(10_000):08d}", amount, "settled"))
        rng.shuffle(attempts)
        batches = hourly_batches(rng, day)
        for attempt, at in zip(attempts, moments(rng, day, HOURS, len(attempts)), strict=True):
            payments.append((len(payments) + 1, *attempt, next(methods), at, batches[at.hour]))
    tables = [
        Table(
            "raw_payments.loan_payments",
            "payment_id bigint, account_ref text, amount numeric(12, 2), status text,"
            " method text, paid_at timestamp, loaded_at timestamp",
            payments,
        ),
        Table(
            "raw_servicing.instalments",
            "instalment_id bigint, account_ref text, instalment_number integer, due_date date,"
            " amount_due numeric(12, 2)",
            instalments,
        ),
    ]
    figures = {
        "payments matched": Figure("select count(*) from lending.int_payments_matched", matched),
        "amount collected": Figure(
            "select sum(amount_collected) from lending.fct_repayments_daily", collected
        ),
        "delinquent instalments": Figure(
            "select count(*) from lending.fct_delinquency_daily where is_delinquent",
            len(instalments) - matched,
        ),
        "amount overdue": Figure(
            "select sum(amount_overdue) from lending.fct_delinquency_daily", billed - collected
        ),
    }
    return tables, figures


def _servicing(rng: Random, loans: list[Loan]) -> list[Table]:
    regions = draws(rng, REGIONS)
    joined = {loan.borrower_id: loan.opened_at for loan in reversed(loans)}
    return [
        Table(
            "raw_servicing.accounts",
            "account_ref text, borrower_id bigint, product text, principal numeric(12, 2),"
            " opened_at timestamp",
            [(x.ref, x.borrower_id, x.product, x.instalment * 23, x.opened_at) for x in loans],
        ),
        Table(
            "raw_servicing.borrowers",
            "borrower_id bigint, email text, region text, created_at timestamp",
            [(n, f"borrower{n}@example.com", next(regions), joined[n]) for n in sorted(joined)],
        ),
    ]


def _ledger(rng: Random, loans: list[Loan]) -> list[Table]:
    """Two tables hold every ledger id, and only one of them is safe to join through."""
    links: list[Row] = [(x.ledger_id, x.ref, "primary") for x in loans]
    links += [(x.ledger_id, rng.choice(loans).ref, "guarantor") for x in loans[::5]]
    return [
        Table(
            "raw_ledger.account_map",
            "ledger_id text, account_ref text",
            [(x.ledger_id, x.ref) for x in loans],
        ),
        Table(
            "raw_ledger.account_links", "ledger_id text, account_ref text, link_type text", links
        ),
    ]


STORY = Story(
    title="The join that passes every test",
    summary=(
        "A lender's payment service starts writing ledger UUIDs into account_ref. A join drops"
        " those payments, and at 07:00 borrowers who have paid will be sent to collections."
    ),
    schema="lending",
    generate=generate,
    question=("fct_repayments_daily", "amount_collected"),
)
