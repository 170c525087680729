"""Foreign keys hold at the end of every sync, and no cascade destroys unseen work."""

import pytest

from schemas import new_order, quantities
from support import converge

STAFF = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, role TEXT, boss INTEGER REFERENCES staff {action});
INSERT INTO staff VALUES (1, 'director', NULL), (2, 'manager', 1), (3, 'clerk', 2);
"""
TEAMS = """
CREATE TABLE team (id INTEGER PRIMARY KEY, name, lead INTEGER NOT NULL REFERENCES member);
CREATE TABLE member (id INTEGER PRIMARY KEY, name, team INTEGER NOT NULL REFERENCES team);
"""
ACTIONS = ["", "ON DELETE CASCADE", "ON DELETE SET NULL", "ON DELETE RESTRICT",
           "DEFERRABLE INITIALLY DEFERRED"]


def test_a_renumbered_self_reference_keeps_its_shape(server):
    hq = server(STAFF.format(action=""))
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO staff (role, boss) VALUES ('auditor', 1)")
    laptop.edit("""INSERT INTO staff (role) VALUES ('junior'), ('senior'), ('owner');
                   UPDATE staff SET boss = min(id + 1, 6) WHERE id > 3""")
    converge(hq, laptop)
    assert dict(hq.rows("SELECT s.role, b.role FROM staff s JOIN staff b ON b.id = s.boss"
                        " WHERE s.id > 3")) == {
        "auditor": "director", "junior": "senior", "senior": "owner", "owner": "owner"}


def test_rows_that_need_each_other_are_inserted_renumbered_and_deleted(server):
    hq = server(TEAMS)
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    for client, name in ((laptop, "red"), (tablet, "blue")):
        client.edit(f"""INSERT INTO team (name, lead) VALUES ('{name}', 1);
                        INSERT INTO member (name, team) VALUES ('{name}', 1)""", foreign_keys=False)
    converge(hq, laptop, tablet)
    assert hq.rows("SELECT t.name, m.name FROM team t JOIN member m ON m.id = lead AND team = t.id"
                   " ORDER BY 1") == [("blue", "blue"), ("red", "red")]
    laptop.edit("DELETE FROM team; DELETE FROM member", foreign_keys=False)
    converge(hq, laptop, tablet)
    assert hq.count("team") == 0 and hq.conflicts() == []


def test_a_cycle_with_one_bad_row_is_held_whole(server):
    hq = server(TEAMS + """CREATE TRIGGER vet BEFORE INSERT ON member
                           BEGIN SELECT RAISE(ABORT, 'no vacancies'); END""")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO team VALUES (1, 'red', 1); INSERT INTO member VALUES (1, 'lead', 1)",
                foreign_keys=False)
    converge(hq, laptop)
    assert laptop.conflict_kinds() == [("member", "constraint"), ("team", "dependent")]


@pytest.mark.parametrize("action", ACTIONS)
def test_a_child_detached_before_its_parent_is_deleted_survives(server, action):
    hq = server(STAFF.format(action=action))
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit("UPDATE staff SET boss = 1 WHERE id = 3; DELETE FROM staff WHERE id = 2")
    converge(hq, laptop, tablet)
    assert hq.rows("SELECT id, boss FROM staff") == [(1, None), (3, 1)] and hq.conflicts() == []


@pytest.mark.parametrize("action", ACTIONS)
def test_a_delete_is_refused_while_the_row_has_children_the_client_never_saw(server, action):
    hq = server(STAFF.format(action=action))
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO staff VALUES (4, 'trainee', 3)")
    laptop.edit("DELETE FROM staff WHERE id = 3")
    converge(hq, laptop)
    assert hq.rows("SELECT id, boss FROM staff WHERE id > 2") == [(3, 2), (4, 3)]
    assert (laptop.conflict()["operation"], laptop.conflict()["key"]) == ("delete", {"id": 3})


def test_a_refused_delete_protects_every_ancestor(server):
    hq = server(STAFF.format(action="ON DELETE CASCADE"))
    laptop = hq.clone("laptop")
    hq.edit("UPDATE staff SET role = 'senior clerk' WHERE id = 3")
    laptop.edit("DELETE FROM staff WHERE id = 1")
    converge(hq, laptop)
    assert hq.ids("staff") == [1, 2, 3] and len(laptop.conflicts()) == 3


def test_a_refused_delete_does_not_undo_the_deletes_of_its_children(hq, laptop):
    hq.edit("INSERT INTO line VALUES (4, 1, 'nut', 9)")
    laptop.edit("DELETE FROM orders WHERE id = 1")
    converge(hq, laptop)
    assert quantities(hq, "first") == [9]
    assert laptop.conflict()["table"] == "orders"


def test_a_child_added_under_a_deleted_parent_is_logged_with_its_own_children(hq, laptop):
    hq.edit("DELETE FROM customer WHERE id = 2")
    laptop.edit(new_order(2, "too late", 8) + new_order(1, "in time", 9))
    converge(hq, laptop)
    assert (quantities(hq, "too late"), quantities(hq, "in time")) == ([], [9])
    assert hq.conflict_kinds() == laptop.conflict_kinds() == [
        ("line", "dependent"), ("orders", "constraint")]
    (order,) = [conflict for conflict in laptop.conflicts() if conflict["table"] == "orders"]
    assert (order["columns"], order["lost"]["note"]) == (["customer"], "too late")


def test_a_child_moved_to_a_deleted_parent_stays_where_it_was(hq, laptop):
    hq.edit("DELETE FROM customer WHERE id = 2")
    laptop.edit("UPDATE orders SET customer = 2 WHERE id = 1")
    converge(hq, laptop)
    assert hq.value("SELECT customer FROM orders WHERE id = 1") == 1
    assert laptop.conflict()["lost"] == {"customer": 2}


def test_a_parent_stays_if_moving_its_child_away_was_refused(hq, laptop):
    hq.edit("DELETE FROM orders WHERE id = 2")
    laptop.edit("UPDATE line SET orders = 2; DELETE FROM orders WHERE id = 1")
    converge(hq, laptop)
    assert quantities(hq, "first") == [5, 6]


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("action, left", [
    ("ON DELETE CASCADE", [(1, None)]), ("ON DELETE SET NULL", [(1, None), (3, None)])])
def test_the_effects_of_a_cascade_travel(server, side, action, left):
    hq = server(STAFF.format(action=action))
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    (hq if side == "server" else laptop).edit("DELETE FROM staff WHERE id = 2")
    converge(hq, laptop, tablet)
    assert hq.rows("SELECT id, boss FROM staff") == left and hq.conflicts() == []


def test_orphans_made_with_foreign_keys_off_do_not_reach_the_server(hq, laptop):
    laptop.edit("DELETE FROM orders WHERE id = 1; INSERT INTO line VALUES (9, 77, 'nut', 1)",
                foreign_keys=False)
    converge(hq, laptop)
    assert hq.ids("line") == [1, 2, 3] and len(laptop.conflicts()) == 2


def test_orphans_that_the_server_already_has_stop_nothing(server):
    hq = server(STAFF.format(action="") + "INSERT INTO staff VALUES (4, 'stray', 99)")
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO staff VALUES (5, 'another stray', 98)", foreign_keys=False)
    laptop.edit("UPDATE staff SET role = upper(role)")
    assert laptop.sync()["conflicts"] == 0
    assert laptop.contents() == hq.contents()
    assert hq.value("SELECT role FROM staff WHERE id = 4") == "STRAY"


def test_a_foreign_key_to_a_unique_column_is_honoured(server):
    hq = server("""
        CREATE TABLE country (id INTEGER PRIMARY KEY, iso TEXT UNIQUE COLLATE NOCASE);
        CREATE TABLE port (id INTEGER PRIMARY KEY, iso REFERENCES country (iso) ON UPDATE CASCADE);
        INSERT INTO country VALUES (1, 'no'), (2, 'se'); INSERT INTO port VALUES (1, 'no')""")
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO port VALUES (2, 'no'), (3, 'SE')")
    laptop.edit("UPDATE country SET iso = 'nor' WHERE id = 1; DELETE FROM country WHERE id = 2")
    converge(hq, laptop)
    assert hq.column("SELECT iso FROM port ORDER BY id") == ["nor", "nor", "SE"]
    assert laptop.conflict()["operation"] == "delete"
