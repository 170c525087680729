"""Listing, retrying and discarding conflicts."""

import pytest

from schemas import new_order, quantities
from support import assert_idle, converge, failure, report, run


@pytest.fixture
def outvoted(hq, laptop):
    """A client that has lost the phone numbers of customers 1 and 2."""
    hq.edit("UPDATE customer SET phone = 'hq' WHERE id < 3")
    laptop.edit("UPDATE customer SET phone = 'mine ' || id WHERE id < 3")
    laptop.sync()
    return laptop


def phones(database):
    return database.column("SELECT phone FROM customer WHERE id < 3 ORDER BY id")


def test_the_listing_shows_the_table_and_the_lost_values(outvoted):
    listing = run("conflicts", outvoted).stdout
    assert "customer" in listing and "mine 1" in listing and "mine 2" in listing
    assert run("conflicts", "list", outvoted).stdout == listing
    assert outvoted.status()["conflicts"] == 2


def test_retry_makes_the_lost_edit_again_and_the_next_sync_sends_it(hq, outvoted):
    first, second = outvoted.conflicts()
    assert report("conflicts", "retry", outvoted, first["id"]) == {"resolved": 1}
    assert outvoted.conflicts() == [second]
    converge(hq, outvoted)
    assert phones(hq) == ["mine 1", "hq"]


def test_a_retry_on_the_server_reaches_the_clients(hq, outvoted):
    assert report("conflicts", "retry", hq, "--all") == {"resolved": 2}
    converge(hq, outvoted)
    assert phones(outvoted) == ["mine 1", "mine 2"]


def test_discard_closes_conflicts_for_good_and_changes_no_row(outvoted):
    ids = [conflict["id"] for conflict in outvoted.conflicts()]
    assert report("conflicts", "discard", outvoted, *ids) == {"resolved": 2}
    assert_idle(outvoted)
    assert outvoted.conflicts() == [] and phones(outvoted) == ["hq", "hq"]


def test_the_id_of_a_closed_conflict_is_not_used_again(hq, outvoted):
    ids = {conflict["id"] for conflict in outvoted.conflicts()}
    run("conflicts", "discard", outvoted, "--all")
    hq.edit("UPDATE customer SET city = 'hq' WHERE id = 1")
    outvoted.edit("UPDATE customer SET city = 'mine' WHERE id = 1")
    outvoted.sync()
    assert outvoted.conflict()["id"] not in ids


@pytest.mark.parametrize("action", ["retry", "discard"])
def test_an_unknown_id_is_named_and_nothing_is_closed(outvoted, action):
    before = outvoted.conflicts()
    result = run("conflicts", action, outvoted, before[0]["id"], 999, status=None)
    assert result.returncode in (1, 2) and "999" in result.stderr
    assert outvoted.conflicts() == before


def test_retry_brings_back_a_row_that_was_deleted_elsewhere(hq, laptop):
    hq.edit("DELETE FROM customer WHERE id = 2")
    laptop.edit("UPDATE customer SET phone = 'mine' WHERE id = 2")
    laptop.sync()
    run("conflicts", "retry", laptop, "--all")
    converge(hq, laptop)
    assert hq.rows("SELECT name, phone FROM customer WHERE id = 2") == [("Borealis", "mine")]


def test_retry_repeats_a_delete_that_lost(hq, laptop):
    hq.edit("UPDATE customer SET phone = 'hq' WHERE id = 2")
    laptop.edit("DELETE FROM customer WHERE id = 2")
    laptop.sync()
    run("conflicts", "retry", laptop, "--all")
    converge(hq, laptop)
    assert hq.ids("customer") == [1, 3]


@pytest.mark.parametrize("side", ["server", "client"])
def test_refused_rows_are_retried_together_once_the_cause_is_gone(hq, laptop, side):
    hq.edit("DELETE FROM customer WHERE id = 2")
    laptop.edit(new_order(2, "held", 8, 9))
    laptop.sync()
    retrying = hq if side == "server" else laptop
    before = retrying.contents(), retrying.conflicts()
    failure("conflicts", "retry", retrying, "--all")
    assert (retrying.contents(), retrying.conflicts()) == before

    hq.edit("INSERT INTO customer (id, name) VALUES (2, 'Borealis');" + new_order(1, "later", 1))
    laptop.sync()
    assert report("conflicts", "retry", retrying, "--all") == {"resolved": 3}
    converge(hq, laptop)
    assert (quantities(hq, "held"), quantities(hq, "later")) == ([8, 9], [1])


@pytest.mark.parametrize("literal, shown", [
    ("x'00ff'", {"blob": "00ff"}), ("CAST(x'ff41' AS TEXT)", {"text": "ff41"}),
    ("9e999", {"real": "inf"}), ("-9e999", {"real": "-inf"}), ("NULL", None),
    ("-9223372036854775808", -2**63), ("0.1", 0.1), ("'a' || char(0) || '😀'", "a\0😀")])
def test_a_lost_value_is_shown_and_retried_exactly(server, literal, shown):
    hq = server("CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'old')")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE t SET v = 'hq'")
    laptop.edit(f"UPDATE t SET v = {literal}")
    mine = laptop.contents()
    laptop.sync()
    assert laptop.conflict()["lost"] == {"v": shown}
    run("conflicts", "retry", laptop, "--all")
    assert laptop.contents() == mine
