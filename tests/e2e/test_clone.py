"""`clone`: what a new client gets, and what it is called."""

import os
import pty
import sqlite3
import time

import pytest

from schemas import CRM, counting
from support import (Database, assert_idle, assert_same, converge, failure, finish, report, run,
                     start)


def test_a_clone_holds_the_servers_rows_and_has_nothing_to_send(hq):
    laptop = hq.beside("laptop")
    outcome = report("clone", hq, laptop)
    assert (outcome["name"], outcome["tables"], outcome["received"]) == ("laptop", 4, 10)
    assert (outcome["read_only"], outcome["omitted_foreign_keys"]) == (False, [])
    assert outcome["bytes_received"] > 0
    assert_same(hq, laptop)
    assert_idle(laptop)


def test_a_clone_has_the_keys_constraints_defaults_and_indexes(hq, laptop):
    for table in hq.tables():
        for pragma in ("table_xinfo", "foreign_key_list"):
            assert laptop.rows(f"PRAGMA {pragma}({table})") == hq.rows(f"PRAGMA {pragma}({table})")
    assert laptop.rows("SELECT name FROM pragma_index_info('line_orders')") == [("orders",)]
    for breach in ("UPDATE line SET quantity = 0", "UPDATE customer SET name = 'Acme'",
                   "UPDATE orders SET customer = 9"):
        with pytest.raises(sqlite3.IntegrityError):
            laptop.edit(breach)


def test_views_and_the_servers_triggers_are_not_cloned(server):
    hq = server(CRM + """CREATE VIEW names AS SELECT name FROM customer;
                         CREATE TRIGGER stamp AFTER INSERT ON orders BEGIN SELECT 1; END""")
    assert not {"names", "stamp"} & {name for _, name, _ in hq.clone("laptop").schema()}


def test_a_clone_takes_the_servers_user_version_and_application_id(server):
    laptop = server(CRM + "PRAGMA user_version = 17; PRAGMA application_id = 4242").clone("laptop")
    assert laptop.value("PRAGMA user_version") == 17
    assert laptop.value("PRAGMA application_id") == 4242


def test_a_clone_includes_edits_that_were_not_yet_published(hq, laptop):
    hq.edit("UPDATE customer SET city = 'Narvik' WHERE id = 1; DELETE FROM line WHERE id = 3")
    tablet = hq.clone("tablet")
    assert_same(hq, tablet)
    converge(hq, tablet, laptop)


def test_a_clone_into_a_file_with_other_tables_leaves_them_alone(hq, database):
    laptop = database("CREATE TABLE setting (name); INSERT INTO setting VALUES ('dark')", "laptop")
    run("clone", hq, laptop)
    laptop.edit("INSERT INTO setting VALUES ('wide'); UPDATE customer SET city = 'Narvik'")
    converge(hq, laptop)
    assert laptop.column("SELECT name FROM setting") == ["dark", "wide"]
    assert "setting" not in hq.tables()


def test_a_client_finds_its_server_from_any_folder(hq):
    run("clone", "hq.db", "laptop.db", cwd=hq.path.parent)
    hq.edit("UPDATE customer SET city = 'Narvik'")
    run("sync", hq.beside("laptop"), cwd="/")
    assert_same(hq, hq.beside("laptop"))


def test_a_moved_server_is_named_once_and_then_remembered(hq, laptop):
    moved = Database(hq.path.rename(hq.path.with_name("moved.db")))
    laptop.edit("UPDATE customer SET city = 'Narvik'")
    assert "hq.db" in failure("sync", laptop)
    run("sync", laptop, "--server", moved)
    moved.edit("UPDATE customer SET phone = '0'")
    converge(moved, laptop)
    assert moved.column("SELECT DISTINCT city FROM customer") == ["Narvik"]


def test_another_server_cannot_stand_in_for_the_clients_own(hq, laptop, server):
    other = server(CRM, name="other")
    (other.path.parent / "elsewhere").mkdir()
    run("clone", other, other.path.parent / "elsewhere/laptop.db")
    laptop.edit("UPDATE customer SET city = 'Narvik'")
    before = other.contents()
    failure("sync", laptop, "--server", other)
    assert other.contents() == before
    converge(hq, laptop)
    assert hq.column("SELECT DISTINCT city FROM customer") == ["Narvik"]


def test_a_default_name_that_is_taken_gets_a_number(hq, laptop, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    assert report("clone", hq, tmp_path / "elsewhere/laptop.db")["name"] == "laptop-2"
    assert_idle(laptop)


def test_an_explicit_name_that_has_synced_is_refused(hq, laptop):
    second = hq.beside("second")
    assert "laptop" in failure("clone", hq, second, "--name", "laptop")
    assert second.files() == []
    assert_idle(laptop)


@pytest.mark.parametrize("name", ["my data", "100% ?x=1#y", "größe's", "file:odd"])
def test_any_file_name_will_do(server, name):
    hq = server(CRM, name=name)
    run("clone", hq.path.name, f"{name} copy.db", cwd=hq.path.parent)
    laptop = hq.beside(f"{name} copy")
    laptop.edit("UPDATE customer SET city = 'Narvik'")
    converge(hq, laptop)


def read_until_closed(descriptor):
    seen = b""
    try:
        while data := os.read(descriptor, 4096):
            seen += data
    except OSError:  # Linux reports a terminal's hang-up as EIO.
        pass
    return seen


def test_long_work_shows_progress_only_on_a_terminal(server):
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, v);
                    {counting(30_000)} INSERT INTO t SELECT i, i FROM n""")
    screen, terminal = pty.openpty()
    log = hq.path.with_name("log")
    # A busy server makes the work long, however fast the machine is.
    with hq.connect() as busy, log.open("wb") as file:
        busy.execute("BEGIN IMMEDIATE")
        processes = [start("clone", hq, hq.beside(name), stderr=stream,
                           env={**os.environ, "TERM": "xterm"})
                     for name, stream in (("laptop", terminal), ("tablet", file))]
        time.sleep(1.5)
    os.close(terminal)
    shown = read_until_closed(screen)
    os.close(screen)
    for process in processes:
        finish(process)
    assert b"\r" in shown.replace(b"\r\n", b"")
    assert b"\r" not in log.read_bytes()
