"""`init`: what it reports, what it adds and what it refuses."""

import pytest

from schemas import CRM, counting
from support import converge, is_synclines, run


def test_init_reports_each_table_and_its_key(database):
    outcome = database(CRM).init()
    assert (outcome["role"], outcome["dry_run"], outcome["changed"]) == ("server", False, True)
    assert {table["name"]: table["key"] for table in outcome["tables"]} == {
        "product": ["code"], "customer": ["id"], "orders": ["id"], "line": ["id"]}
    assert {(table["synced"], table["direction"], table["conflict"])
            for table in outcome["tables"]} == {(True, "both", "server")}


def test_init_adds_only_its_own_objects_and_leaves_the_rows(database):
    hq = database(CRM)
    schema, contents = hq.schema(), hq.contents()
    hq.init()
    assert set(schema) <= set(hq.schema())
    assert [name for _, name, _ in set(hq.schema()) - set(schema)
            if not is_synclines(name) and not name.startswith("sqlite_")] == []
    assert hq.contents() == contents


def test_init_stores_nothing_for_each_row(database):
    hq = database(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, v);
                      {counting(200_000)} INSERT INTO t SELECT i, i FROM n""")
    size = hq.path.stat().st_size
    hq.init()
    assert hq.path.stat().st_size - size < 200_000


def test_a_dry_run_prints_the_sql_and_changes_nothing(database):
    hq = database(CRM)
    before = hq.bytes()
    printed = run("init", hq, "--dry-run").stdout
    statements = hq.init(None, "--dry-run")["sql"]
    assert hq.bytes() == before
    assert any("CREATE TRIGGER" in statement for statement in statements)
    assert all(statement + ";" in printed for statement in statements
               if statement.startswith("CREATE"))


def test_a_dry_run_shows_every_object_that_init_creates(database):
    hq = database(CRM)
    rehearsal = hq.backup()
    rehearsal.edit(run("init", hq, "--dry-run").stdout)
    hq.init()
    assert rehearsal.schema() == hq.schema()


def test_a_second_init_changes_nothing_and_keeps_unpublished_edits(hq, laptop):
    hq.edit("UPDATE customer SET city = 'Narvik' WHERE id = 1")
    schema = hq.schema()
    assert hq.init()["changed"] is False
    assert hq.schema() == schema
    converge(hq, laptop)


def test_init_without_a_config_keeps_the_stored_rules(server):
    hq = server(CRM, "tables: {product: {direction: down}}")
    hq.path.with_suffix(".yaml").unlink()
    directions = {table["name"]: table["direction"] for table in hq.init()["tables"]}
    assert directions["product"] == "down"


def test_a_virtual_table_is_reported_as_not_synced(database):
    hq = database(CRM + "CREATE VIRTUAL TABLE search USING fts5(body)")
    (search,) = [table for table in hq.init()["tables"] if table["name"] == "search"]
    assert search["synced"] is False and "virtual" in search["reason"]
    assert hq.clone("laptop").rows("SELECT 1 FROM sqlite_schema WHERE name LIKE 'search%'") == []


@pytest.mark.parametrize("index", [
    "", "CREATE INDEX i ON audit (at)", "CREATE UNIQUE INDEX i ON audit (at) WHERE at > 0",
    "CREATE UNIQUE INDEX i ON audit (lower(what))"])
def test_a_table_with_no_usable_key_is_named(database, index):
    message = database(f"{CRM} CREATE TABLE audit (at NOT NULL, what); {index}").init_refusal()
    assert '"audit"' in message
    assert "key:" in message and "skip: true" in message


def test_every_table_with_no_usable_key_is_named_at_once(database):
    message = database("CREATE TABLE audit (a); CREATE TABLE journal (a)").init_refusal()
    assert "audit" in message and "journal" in message


def test_a_null_key_is_refused_by_its_table(database):
    hq = database("CREATE TABLE tag (name TEXT PRIMARY KEY); INSERT INTO tag VALUES (NULL)")
    message = hq.init_refusal(status=1)
    assert '"tag"' in message and "NULL" in message


def test_a_configured_key_that_repeats_is_refused_by_its_table(database):
    hq = database("CREATE TABLE audit (at, what); INSERT INTO audit VALUES (1, 'a'), (1, 'b')")
    assert '"audit"' in hq.init_refusal("tables: {audit: {key: [at]}}", status=1)
