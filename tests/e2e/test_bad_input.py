"""Wrong files get a clear message and are left as they were."""

import pytest

from schemas import CRM
from support import converge, failure, run

COMMANDS = ["init", "sync", "status", "conflicts", "remove"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_file_is_named_and_not_created(command, tmp_path):
    assert "absent.db" in failure(command, tmp_path / "absent.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_is_no_database_is_named_and_untouched(command, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("not a database\n" * 100)
    assert "notes.txt" in failure(command, path)
    assert path.read_text() == "not a database\n" * 100
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_is_no_database(tmp_path):
    assert str(tmp_path) in failure("init", tmp_path)


def test_a_clone_of_a_missing_server_leaves_no_file(tmp_path):
    assert "absent.db" in failure("clone", tmp_path / "absent.db", tmp_path / "laptop.db")
    assert list(tmp_path.iterdir()) == []


def test_a_clone_of_an_unprepared_database_points_to_init(database):
    hq = database(CRM)
    before = hq.bytes()
    assert "init" in failure("clone", hq, hq.beside("laptop"))
    assert hq.bytes() == before and hq.beside("laptop").files() == []


@pytest.mark.parametrize("table", ["customer", "CUSTOMER"])
def test_a_clone_onto_existing_tables_names_one_and_changes_nothing(hq, database, table):
    laptop = database(f"CREATE TABLE {table} (id); INSERT INTO {table} VALUES (1)", "laptop")
    before = laptop.bytes()
    assert "customer" in failure("clone", hq, laptop).lower()
    assert laptop.bytes() == before
    assert hq.status()["clients"] == []


def test_a_clone_onto_a_file_that_is_no_database_leaves_it(hq, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("not a database\n" * 100)
    assert "notes.txt" in failure("clone", hq, path)
    assert path.read_text() == "not a database\n" * 100


def test_a_clone_into_a_missing_folder_registers_no_client(hq, tmp_path):
    assert "absent" in failure("clone", hq, tmp_path / "absent/laptop.db")
    assert hq.status()["clients"] == []


def test_a_clone_onto_its_own_server_or_an_existing_client_is_refused(hq, laptop):
    laptop.edit("UPDATE customer SET phone = '0'")
    for target in (hq, laptop):
        assert run("clone", hq, target, status=None).returncode in (1, 2)
    converge(hq, laptop)
    assert hq.column("SELECT DISTINCT phone FROM customer") == ["0"]


def test_a_sync_of_a_server_says_that_it_is_no_client(hq):
    before = hq.bytes()
    result = run("sync", hq, status=None)
    assert result.returncode in (1, 2) and "client" in result.stderr
    assert hq.bytes() == before


def test_a_truncated_server_costs_the_client_nothing(hq, laptop):
    whole = hq.bytes()
    laptop.edit("UPDATE customer SET phone = '0'")
    hq.path.write_bytes(whole[:5000])
    failure("sync", laptop)
    hq.path.write_bytes(whole)
    converge(hq, laptop)
    assert hq.column("SELECT DISTINCT phone FROM customer") == ["0"]


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_null_key_that_arises_later_is_logged_and_the_rest_syncs(server, side):
    hq = server("CREATE TABLE tag (name TEXT PRIMARY KEY, colour)")
    laptop = hq.clone("laptop")
    writer, reader = (hq, laptop) if side == "server" else (laptop, hq)
    writer.edit("INSERT INTO tag VALUES (NULL, 'grey'), ('new', 'red')")
    laptop.sync()
    assert reader.rows("SELECT * FROM tag") == [("new", "red")]
    assert writer.count("tag") == 2
    assert writer.conflict_kinds() == [("tag", "unusable_key")]
    writer.edit("UPDATE tag SET name = 'old' WHERE name IS NULL")
    converge(hq, laptop)
    assert reader.count("tag") == 2


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_configured_key_that_repeats_later_is_logged_and_the_rest_syncs(server, side):
    hq = server("CREATE TABLE audit (at, what)", "tables: {audit: {key: [at]}}")
    laptop = hq.clone("laptop")
    writer, reader = (hq, laptop) if side == "server" else (laptop, hq)
    writer.edit("INSERT INTO audit VALUES (1, 'a'), (1, 'b'), (2, 'c')")
    laptop.sync()
    assert (2, "c") in reader.rows("SELECT * FROM audit")
    assert writer.column("SELECT what FROM audit ORDER BY what") == ["a", "b", "c"]
    assert set(writer.conflict_kinds()) == {("audit", "unusable_key")}
