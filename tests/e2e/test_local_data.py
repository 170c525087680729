"""Columns and tables that exist only on a client."""

import pytest

from schemas import CRM, new_order
from support import assert_idle, converge, settle

STARRED = """CREATE TABLE starred (orders INTEGER REFERENCES orders {action}, why TEXT);"""


def test_a_client_only_column_survives_updates_renumbering_and_key_changes(hq, laptop):
    laptop.edit("ALTER TABLE orders ADD COLUMN memo;" + new_order(1, "mine")
                + "UPDATE orders SET memo = 'about ' || note")
    hq.edit(new_order(1, "theirs") + """UPDATE orders SET note = 'reworded' WHERE id = 1;
                                        DELETE FROM line; UPDATE orders SET id = 0 WHERE id = 2""")
    settle(laptop)
    assert dict(laptop.rows("SELECT note, memo FROM orders")) == {
        "reworded": "about first", "prickly pears": "about prickly pears", "theirs": None,
        "mine": "about mine"}


def test_an_edit_of_a_client_only_column_sends_nothing(laptop):
    laptop.edit("ALTER TABLE orders ADD COLUMN memo; UPDATE orders SET memo = 'mine'")
    assert_idle(laptop)


def test_a_client_only_column_survives_a_unique_swap(hq, laptop):
    laptop.edit("ALTER TABLE customer ADD COLUMN memo; UPDATE customer SET memo = id")
    hq.edit("""UPDATE customer SET name = id WHERE id < 3;
               UPDATE customer SET name = iif(id = 1, 'Borealis', 'Acme') WHERE id < 3""")
    settle(laptop)
    assert laptop.rows("SELECT name, memo FROM customer WHERE id < 3") == [
        ("Borealis", 1), ("Acme", 2)]


def test_the_local_values_of_a_refused_row_go_to_the_conflict_log(hq, laptop):
    hq.edit("DELETE FROM customer WHERE id = 2")
    laptop.edit("ALTER TABLE orders ADD COLUMN memo;"
                "INSERT INTO orders (customer, memo) VALUES (2, 'only here')")
    settle(laptop)
    assert [conflict["lost"]["memo"] for conflict in laptop.conflicts()
            if conflict["kind"] == "local_values"] == ["only here"]
    assert b"only here" not in hq.bytes()


@pytest.mark.parametrize("action", ["", "ON UPDATE CASCADE", "ON DELETE CASCADE"])
def test_a_local_table_follows_its_renumbered_parent(hq, laptop, action):
    hq.edit(new_order(1, "theirs"))
    laptop.edit(STARRED.format(action=action) + new_order(1, "a") + new_order(1, "b")
                + "INSERT INTO starred VALUES (3, 'a'), (4, 'b')")
    converge(hq, laptop)
    assert laptop.rows("SELECT note, why FROM starred JOIN orders ON id = orders ORDER BY 1") == [
        ("a", "a"), ("b", "b")]


@pytest.mark.parametrize("action, left", [
    ("ON DELETE CASCADE", [(2, "two")]), ("ON DELETE SET NULL", [(None, "one"), (2, "two")]),
    ("", [(1, "one"), (2, "two")]), ("ON DELETE RESTRICT", [(1, "one"), (2, "two")])])
def test_a_delete_runs_a_local_tables_action_and_is_never_blocked_by_it(hq, laptop, action, left):
    laptop.edit(STARRED.format(action=action) + "INSERT INTO starred VALUES (1, 'one'), (2, 'two')")
    hq.edit("DELETE FROM orders WHERE id = 1")
    settle(laptop)
    assert laptop.ids("orders") == [2]
    assert laptop.rows("SELECT * FROM starred") == left


def test_a_key_change_runs_a_local_tables_action(hq, laptop):
    laptop.edit("""CREATE TABLE wish (product REFERENCES product ON UPDATE CASCADE
                                      ON DELETE CASCADE);
                   INSERT INTO wish VALUES ('nut')""")
    hq.edit("UPDATE product SET code = 'hex' WHERE code = 'nut'")
    converge(hq, laptop)
    assert laptop.column("SELECT product FROM wish") == ["hex"]


def test_an_eviction_spares_local_tables_and_logs_local_values(server):
    office = server(CRM, "others: all\ntables: {customer: {territory: rep, exclude: [phone]}}")
    north = office.clone("north", "north")
    north.edit(STARRED.format(action="ON DELETE CASCADE") + """
        INSERT INTO starred VALUES (1, 'big'); UPDATE customer SET phone = 'private' WHERE id = 1;
        ALTER TABLE orders ADD COLUMN memo; UPDATE orders SET memo = 'only here'""")
    office.edit("UPDATE customer SET rep = 'south'")
    settle(north)
    assert north.count("customer") == 0
    assert north.rows("SELECT * FROM starred") == [(1, "big")]
    assert sorted((item["table"], item["kind"], item["key"], item["lost"])
                  for item in north.conflicts()) == [
        ("customer", "local_values", {"id": 1}, {"phone": "private"}),
        ("orders", "local_values", {"id": 1}, {"memo": "only here"})]
    assert office.conflicts() == []
