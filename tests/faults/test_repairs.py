"""The whole loop: what is proposed, once accepted, gives exactly the undamaged tables."""

import pytest
from faults.catalogue import FAULTS, SCHEMA_FAULTS

EVERY = FAULTS | SCHEMA_FAULTS
REPAIRABLE = [name for name, fault in EVERY.items() if fault.repairable]
# One for each way of editing a model.
ON_POSTGRES = [
    "a batch is replayed",
    "keys lose their padding",
    "keys become ids that a table maps",
    "a dimension's keys turn lower case",
    "a label is renamed in one slice",
    "seconds become milliseconds behind a macro",
    "a clock goes back",
    "a column behind a star is renamed",
    "a number becomes text",
]


def assert_repaired(shop, name):
    healthy = shop.contents()
    shop.sql(EVERY[name].sql)
    if name in FAULTS:
        shop.rebuild()
        assert shop.contents() != healthy
    left = shop.repair()
    assert [(i.summary, i.notes) for i in left] == []
    assert shop.contents() == healthy


@pytest.mark.stories
@pytest.mark.parametrize("name", REPAIRABLE)
def test_a_fault_is_repaired_to_the_undamaged_result(shop, name):
    assert_repaired(shop, name)


@pytest.mark.parametrize("name", ON_POSTGRES)
def test_a_fault_is_repaired_on_postgres(postgres_shop, name):
    assert postgres_shop.scan().exit_status == 0
    assert_repaired(postgres_shop, name)


@pytest.mark.stories
@pytest.mark.parametrize("name", [name for name in EVERY if name not in REPAIRABLE])
def test_nothing_is_proposed_that_cannot_be_proven(shop, name):
    shop.sql(EVERY[name].sql)
    if name in FAULTS:
        shop.rebuild()
    (incident,) = shop.scan().incidents
    assert {proposal.kind for proposal in incident.proposals} <= {"notify_producer", "cleanup"}
    assert "notify_producer" in {proposal.kind for proposal in incident.proposals}
