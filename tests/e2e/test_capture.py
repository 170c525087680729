"""Every way in which SQLite changes a row is noticed, on servers and on clients."""

import pytest

from support import assert_idle, converge

ACCOUNTS = """
CREATE TABLE account (id INTEGER PRIMARY KEY, mail TEXT UNIQUE COLLATE NOCASE, nick TEXT,
                      desk, floor, live, pad TEXT COLLATE RTRIM, UNIQUE (desk, floor));
CREATE UNIQUE INDEX live_nick ON account (lower(nick)) WHERE live;
INSERT INTO account VALUES (1, 'a@x', 'ant', 1, 1, 1, 'p'), (2, 'b@x', 'bee', 2, 1, 1, 'p'),
                           (3, 'c@x', 'ANT', 3, 1, 0, 'p');
"""
EDITS = {
    "replace-by-key": "REPLACE INTO account (id, mail) VALUES (1, 'new@x')",
    "replace-by-unique": "REPLACE INTO account (mail) VALUES ('A@X')",
    "replace-by-composite": "REPLACE INTO account (desk, floor) VALUES (2, 1)",
    "replace-by-expression": "REPLACE INTO account (nick, live) VALUES ('BEE', 1)",
    "replace-three-rows": "REPLACE INTO account VALUES (1, 'b@x', 'x', 3, 1, 0, 'p')",
    "replace-the-highest": "REPLACE INTO account (mail) VALUES ('c@x'), ('c@x')",
    "update-or-replace": "UPDATE OR REPLACE account SET mail = 'b@x' WHERE id = 1",
    "update-into-partial-index": "UPDATE OR REPLACE account SET live = 1 WHERE id = 3",
    "insert-or-ignore": "INSERT OR IGNORE INTO account (id, mail) VALUES (1, 'z'), (9, 'y')",
    "ignored-then-written": """INSERT OR IGNORE INTO account (mail) VALUES ('a@x');
                               INSERT INTO account (id) VALUES (0)""",
    "update-or-ignore": "UPDATE OR IGNORE account SET mail = 'same@x'",
    "upsert": """INSERT INTO account (mail, nick) VALUES ('a@x', 'one'), ('d@x', 'two')
                 ON CONFLICT (mail) DO UPDATE SET nick = excluded.nick""",
    "upsert-nothing": "INSERT INTO account (id) VALUES (1), (8) ON CONFLICT DO NOTHING",
    "delete-all": "DELETE FROM account",
    "letter-case": "UPDATE account SET mail = upper(mail)",
    "trailing-space": "UPDATE account SET pad = 'p '",
    "integer-to-real": "UPDATE account SET floor = 1.0",
    "text-to-blob": "UPDATE account SET nick = CAST(nick AS BLOB)",
    "savepoint": """SAVEPOINT s; DELETE FROM account; ROLLBACK TO s;
                    UPDATE account SET pad = 'q' WHERE id = 2; RELEASE s""",
    "recursive-triggers": """PRAGMA recursive_triggers = ON;
                             REPLACE INTO account (id, mail) VALUES (1, 'b@x')""",
    "untrusted-schema": "PRAGMA trusted_schema = OFF; UPDATE account SET pad = 'q'",
    "vacuum": "DELETE FROM account WHERE id = 1; VACUUM; UPDATE account SET pad = 'q'",
}


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_has_the_effect_everywhere_that_it_has_without_syncline(
        server, database, side, edit):
    plain, hq = database(ACCOUNTS, "plain"), server(ACCOUNTS)
    laptop = hq.clone("laptop")
    plain.edit(edit)
    (hq if side == "server" else laptop).edit(edit)
    assert laptop.sync()["conflicts"] == 0
    assert laptop.contents() == hq.contents() == plain.contents()


@pytest.mark.parametrize("edit", [
    "UPDATE customer SET phone = phone",
    "UPDATE customer SET phone = phone || 'x'; UPDATE customer SET phone = rtrim(phone, 'x')",
    "INSERT INTO customer (name) VALUES ('Brief'); DELETE FROM customer WHERE name = 'Brief'",
    "INSERT OR IGNORE INTO customer (name) VALUES ('Acme')",
    "BEGIN; DELETE FROM line; ROLLBACK",
], ids=["same-value", "changed-back", "insert-then-delete", "ignored", "rolled-back"])
def test_edits_that_come_to_nothing_send_nothing(laptop, edit):
    laptop.edit(edit)
    assert_idle(laptop)


def test_the_application_sees_its_own_rowid_and_row_count(hq, laptop):
    for database in (hq, laptop):
        with database.connect() as connection:
            assert connection.execute("INSERT INTO customer (name) VALUES ('Delta')").lastrowid == 4
            assert connection.execute("UPDATE line SET quantity = 1").rowcount == 3


def test_a_database_attached_to_another_is_captured(hq, laptop, database):
    database("", "scratch").edit(
        f"ATTACH '{laptop}' AS crm; UPDATE crm.customer SET phone = 'attached'")
    converge(hq, laptop)
    assert hq.column("SELECT DISTINCT phone FROM customer") == ["attached"]


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_large_value_that_did_not_change_is_neither_logged_nor_sent(server, side):
    hq = server("""CREATE TABLE photo (id INTEGER PRIMARY KEY, title TEXT, image BLOB);
                   INSERT INTO photo VALUES (1, 'old', randomblob(1000000))""")
    laptop = hq.clone("laptop")
    writer = hq if side == "server" else laptop
    writer.edit("VACUUM")
    size = writer.path.stat().st_size
    writer.edit("".join(f"UPDATE photo SET title = 'take {n}';" for n in range(5)))
    assert writer.path.stat().st_size - size < 1_500_000
    outcome = laptop.sync()
    assert outcome["bytes_sent"] + outcome["bytes_received"] < 10_000
    assert laptop.contents() == hq.contents()
