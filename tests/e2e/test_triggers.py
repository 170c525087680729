"""The user's own triggers, on the server and on clients."""

import pytest

from schemas import CRM, new_order, quantities
from support import converge, settle

NOTES = """CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT, edits INTEGER DEFAULT 0);
           INSERT INTO note VALUES (1, 'one', 0);"""
STAMPS = """
CREATE TRIGGER stamp_insert AFTER INSERT ON note
BEGIN UPDATE note SET edits = edits + 1 WHERE id = new.id; END;
CREATE TRIGGER stamp_update AFTER UPDATE OF body ON note
BEGIN UPDATE note SET edits = edits + 1 WHERE id = new.id; END;
"""
TAKE_STOCK = """CREATE TRIGGER take_stock AFTER INSERT ON line BEGIN
                UPDATE product SET stock = stock - new.quantity WHERE code = new.product; END;"""


def test_a_server_trigger_runs_once_and_its_effects_come_back(server):
    hq = server(CRM + TAKE_STOCK)
    laptop = hq.clone("laptop")
    laptop.edit(new_order(1, "new", 10, 20))
    laptop.sync()
    assert laptop.value("SELECT stock FROM product WHERE code = 'bolt'") == 70
    converge(hq, laptop)


def test_a_server_trigger_runs_once_even_when_other_rows_are_refused(server):
    hq = server(CRM + TAKE_STOCK)
    laptop = hq.clone("laptop")
    hq.edit("DELETE FROM customer WHERE id = 2")
    laptop.edit(new_order(1, "before", 1) + new_order(2, "refused", 40) + new_order(1, "after", 2))
    converge(hq, laptop)
    assert hq.value("SELECT stock FROM product WHERE code = 'bolt'") == 97


def test_rows_that_a_server_trigger_inserts_do_not_take_uploaded_keys(server):
    hq = server(CRM + """CREATE TRIGGER free_gift AFTER INSERT ON orders BEGIN
                         INSERT INTO line (orders, product, quantity) VALUES (new.id, 'nut', 1);
                         END""")
    laptop = hq.clone("laptop")
    laptop.edit(new_order(1, "new", 10, 20))
    converge(hq, laptop)
    assert quantities(hq, "new") == [1, 10, 20] and hq.conflicts() == []


def test_a_server_trigger_sees_only_the_columns_that_changed(server):
    hq = server(CRM + """CREATE TRIGGER moved AFTER UPDATE OF city ON customer
                         BEGIN UPDATE customer SET rep = NULL WHERE id = new.id; END""")
    laptop = hq.clone("laptop")
    laptop.edit("""UPDATE customer SET phone = '0' WHERE id = 1;
                   UPDATE customer SET city = 'Moss' WHERE id = 2""")
    converge(hq, laptop)
    assert hq.column("SELECT rep FROM customer ORDER BY id") == ["north", None, "south"]


def test_a_server_trigger_that_reverts_an_edit_reverts_it_on_the_client(server):
    hq = server(NOTES + """CREATE TRIGGER frozen AFTER UPDATE ON note
                           BEGIN UPDATE note SET body = old.body WHERE id = new.id; END;
                           CREATE TRIGGER consumed AFTER INSERT ON note
                           BEGIN DELETE FROM note WHERE id = new.id; END""")
    laptop = hq.clone("laptop")
    laptop.edit("UPDATE note SET body = 'changed'; INSERT INTO note (body) VALUES ('two')")
    converge(hq, laptop)
    assert laptop.column("SELECT body FROM note") == ["one"]


@pytest.mark.parametrize("timing", ["BEFORE", "AFTER"])
@pytest.mark.parametrize("action", ["ABORT", "FAIL", "ROLLBACK"])
def test_a_row_that_a_server_trigger_rejects_is_logged_and_the_rest_applies(
        server, timing, action):
    hq = server(NOTES + f"""CREATE TRIGGER vet {timing} INSERT ON note WHEN new.body = 'rude'
                            BEGIN SELECT RAISE({action}, 'mind your language'); END""")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO note (body) VALUES ('two'), ('rude'), ('three')")
    converge(hq, laptop)
    assert hq.column("SELECT body FROM note ORDER BY id") == ["one", "two", "three"]
    assert laptop.conflict()["lost"]["body"] == "rude"
    assert "mind your language" in hq.conflict()["reason"]


@pytest.mark.parametrize("event, edit", [
    ("INSERT", "INSERT INTO note (body) VALUES ('two')"),
    ("UPDATE", "UPDATE note SET body = 'two'"), ("DELETE", "DELETE FROM note")])
def test_an_edit_that_a_server_trigger_ignores_does_not_vanish(server, event, edit):
    hq = server(NOTES + f"CREATE TRIGGER mute BEFORE {event} ON note"
                        " BEGIN SELECT RAISE(IGNORE); END")
    laptop = hq.clone("laptop")
    laptop.edit(edit)
    converge(hq, laptop)
    assert laptop.conflict()["operation"] == event.lower()


@pytest.mark.parametrize("created", ["before init", "after init"])
def test_a_server_trigger_that_rewrites_its_row_is_captured_in_either_order(server, created):
    hq = server(NOTES + (STAMPS if created == "before init" else ""))
    laptop = hq.clone("laptop")
    if created == "after init":
        hq.edit(STAMPS)
    hq.edit("UPDATE note SET body = 'uno'; INSERT INTO note (body) VALUES ('two')")
    converge(hq, laptop)
    assert laptop.rows("SELECT * FROM note") == [(1, "uno", 1), (2, "two", 1)]


def test_a_client_trigger_that_rewrites_its_row_is_captured_and_does_not_echo(server):
    hq = server(NOTES)
    laptop = hq.clone("laptop")
    laptop.edit(STAMPS + "UPDATE note SET body = 'uno'; INSERT INTO note (body) VALUES ('mine')")
    hq.edit("INSERT INTO note (body) VALUES ('theirs')")
    converge(hq, laptop)
    assert hq.rows("SELECT * FROM note") == [(1, "uno", 1), (2, "theirs", 0), (3, "mine", 1)]
    hq.edit("UPDATE note SET body = upper(body)")
    converge(hq, laptop)
    assert hq.column("SELECT edits FROM note") == [1, 0, 1] and hq.conflicts() == []


@pytest.mark.parametrize("body", [
    "UPDATE product SET stock = stock - 1", "DELETE FROM line",
    "INSERT INTO customer (name) VALUES (hex(randomblob(8)))",
    "REPLACE INTO product VALUES ('nut', 'Replaced', 0)",
    "SELECT RAISE(ABORT, 'no')", "SELECT RAISE(ROLLBACK, 'no')", "SELECT RAISE(IGNORE)"])
@pytest.mark.parametrize("timing", ["BEFORE", "AFTER"])
def test_a_client_trigger_cannot_leave_it_different_from_the_server(hq, laptop, timing, body):
    laptop.edit(f"CREATE TRIGGER meddle {timing} INSERT ON orders BEGIN {body}; END")
    schema = laptop.schema()
    hq.edit(new_order(1, "hq", 3))
    expected = hq.contents()
    converge(hq, laptop)
    assert hq.contents() == expected and laptop.schema() == schema


def test_a_client_trigger_keeps_a_full_text_index_up_to_date(hq, laptop):
    laptop.edit("""
        CREATE VIRTUAL TABLE search USING fts5(note, content=orders, content_rowid=id);
        INSERT INTO search (search) VALUES ('rebuild');
        CREATE TRIGGER search_insert AFTER INSERT ON orders BEGIN
            INSERT INTO search (rowid, note) VALUES (new.id, new.note); END;
        CREATE TRIGGER search_delete AFTER DELETE ON orders BEGIN
            INSERT INTO search (search, rowid, note) VALUES ('delete', old.id, old.note); END;
        CREATE TRIGGER search_update AFTER UPDATE ON orders BEGIN
            INSERT INTO search (search, rowid, note) VALUES ('delete', old.id, old.note);
            INSERT INTO search (rowid, note) VALUES (new.id, new.note); END;
        """ + new_order(1, "renumbered"))
    hq.edit(new_order(1, "arrived") + """UPDATE orders SET note = 'reworded' WHERE id = 1;
                                         DELETE FROM orders WHERE id = 2""")
    converge(hq, laptop)
    found = {word: laptop.column("SELECT rowid FROM search(?)", word)
             for word in ("first", "prickly", "reworded", "arrived", "renumbered")}
    assert found == {"first": [], "prickly": [], "reworded": [1], "arrived": [3], "renumbered": [4]}
    laptop.edit("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")


def test_one_client_trigger_may_feed_a_local_table_and_touch_a_synced_one(hq, laptop):
    laptop.edit("""CREATE TABLE inbox (note);
                   CREATE TRIGGER arrive AFTER INSERT ON orders BEGIN
                       UPDATE customer SET phone = 'touched';
                       INSERT INTO inbox VALUES (new.note); END""")
    hq.edit(new_order(1, "hq"))
    converge(hq, laptop)
    assert laptop.column("SELECT note FROM inbox") == ["hq"]


def test_a_client_trigger_may_keep_a_client_only_column(hq, laptop):
    laptop.edit("""ALTER TABLE customer ADD COLUMN unread INTEGER DEFAULT 0;
                   CREATE TRIGGER flag AFTER UPDATE OF city ON customer
                   BEGIN UPDATE customer SET unread = 1 WHERE id = new.id; END""")
    hq.edit("UPDATE customer SET city = 'Moss' WHERE id = 2")
    settle(laptop)
    assert laptop.column("SELECT id FROM customer WHERE unread") == [2]
