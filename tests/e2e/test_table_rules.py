"""`direction`, `exclude`, `key` and `skip`."""

from schemas import CRM
from support import assert_idle, assert_never_saw, converge, report, settle

READINGS = """CREATE TABLE reading (id INTEGER PRIMARY KEY, meter TEXT UNIQUE, value);
              INSERT INTO reading VALUES (1, 'server meter', 0);"""
UP = "tables: {reading: {direction: up}}"


def test_edits_of_a_down_table_are_refused_logged_and_undone(server):
    hq = server(CRM, "tables: {product: {direction: down}}")
    hq.edit("INSERT INTO product VALUES ('spare', 'Spare', 1)")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE product SET stock = 7 WHERE code = 'nut'")
    expected = hq.contents(["product"])
    laptop.edit("""INSERT INTO product VALUES ('gear', 'Gear', 1);
                   UPDATE product SET title = 'Mine' WHERE code = 'nut';
                   DELETE FROM product WHERE code = 'spare'; UPDATE customer SET phone = '0'""")
    converge(hq, laptop)
    assert hq.contents(["product"]) == expected
    assert hq.column("SELECT DISTINCT phone FROM customer") == ["0"]
    assert hq.conflict_kinds() == laptop.conflict_kinds() == [("product", "forbidden")] * 3


def test_an_up_table_sends_its_rows_and_receives_none(server):
    hq = server(READINGS, UP)
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    assert laptop.count("reading") == 0
    laptop.edit("INSERT INTO reading (meter, value) VALUES ('a', 1)")
    tablet.edit("INSERT INTO reading (meter, value) VALUES ('b', 2)")
    settle(laptop, tablet)
    assert hq.column("SELECT meter FROM reading ORDER BY id") == ["server meter", "a", "b"]
    assert laptop.rows("SELECT * FROM reading") == [(2, "a", 1)]
    assert tablet.rows("SELECT * FROM reading") == [(3, "b", 2)]
    assert_never_saw(laptop, "server meter")


def test_later_edits_of_an_up_table_reach_the_renumbered_row(server):
    hq = server(READINGS, UP)
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO reading (meter, value) VALUES ('a', 1), ('b', 2)")
    laptop.sync()
    laptop.edit("UPDATE reading SET value = 9 WHERE meter = 'a';"
                "DELETE FROM reading WHERE meter = 'b'")
    settle(laptop)
    assert hq.rows("SELECT meter, value FROM reading") == [("server meter", 0), ("a", 9)]


def test_a_refused_row_of_an_up_table_stays_on_the_client(server):
    laptop = server(READINGS, UP).clone("laptop")
    laptop.edit("INSERT INTO reading (meter, value) VALUES ('server meter', 5)")
    settle(laptop)
    assert laptop.column("SELECT value FROM reading") == [5]
    assert laptop.conflict_kinds() == [("reading", "constraint")]


def test_an_up_table_survives_a_snapshot(server):
    hq = server(READINGS, UP)
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO reading (meter, value) VALUES ('a', 1)")
    laptop.sync()
    hq.edit("CREATE TABLE unit (name TEXT PRIMARY KEY); INSERT INTO unit VALUES ('kWh')")
    hq.init()
    settle(laptop)
    assert laptop.column("SELECT meter FROM reading") == ["a"] and laptop.count("unit") == 1


def test_an_excluded_column_never_leaves_its_database(server):
    hq = server("""CREATE TABLE note (id INTEGER PRIMARY KEY, body, draft DEFAULT 'blank');
                   INSERT INTO note VALUES (1, 'one', 'server draft')""",
                "tables: {note: {exclude: [draft]}}")
    laptop = hq.clone("laptop")
    assert laptop.value("SELECT draft FROM note") == "blank"
    laptop.edit("UPDATE note SET draft = 'client draft'")
    assert_idle(laptop)
    laptop.edit("UPDATE note SET body = 'uno'; INSERT INTO note VALUES (2, 'two', 'client draft')")
    hq.edit("INSERT INTO note VALUES (3, 'three', 'server draft')")
    settle(laptop)
    assert hq.rows("SELECT body, draft FROM note") == [
        ("uno", "server draft"), ("two", "blank"), ("three", "server draft")]
    assert laptop.column("SELECT draft FROM note") == ["client draft", "client draft", "blank"]
    assert_never_saw(laptop, "server draft")
    assert_never_saw(hq, "client draft")


def test_a_configured_key_tells_rows_apart_whatever_their_rowids(server):
    hq = server("""CREATE TABLE audit (at, actor, what);
                   INSERT INTO audit VALUES (0, 'gone', ''), (1, 'a', 'x'), (1, 'b', 'y');
                   DELETE FROM audit WHERE at = 0""", "tables: {audit: {key: [at, actor]}}")
    laptop = hq.clone("laptop")
    laptop.edit("""UPDATE audit SET what = 'z' WHERE actor = 'b';
                   INSERT INTO audit VALUES (2, 'a', 'laptop')""")
    hq.edit("DELETE FROM audit WHERE actor = 'a'; INSERT INTO audit VALUES (2, 'b', 'hq'); VACUUM")
    converge(hq, laptop)
    assert sorted(hq.rows("SELECT * FROM audit")) == [
        (1, "b", "z"), (2, "a", "laptop"), (2, "b", "hq")]


def test_a_unique_index_serves_as_the_key(server):
    hq = server("""CREATE TABLE rate (currency TEXT NOT NULL, value);
                   CREATE UNIQUE INDEX rate_currency ON rate (currency);
                   INSERT INTO rate VALUES ('NOK', 1)""")
    laptop = hq.clone("laptop")
    laptop.edit("UPDATE rate SET value = 2; INSERT INTO rate VALUES ('SEK', 3)")
    converge(hq, laptop)
    assert sorted(hq.rows("SELECT * FROM rate")) == [("NOK", 2), ("SEK", 3)]


def test_a_skipped_table_needs_no_key_and_stays_on_the_server(server):
    hq = server(CRM + "CREATE TABLE scratch (v); INSERT INTO scratch VALUES ('server scratch')",
                "tables: {scratch: {skip: true}}")
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO scratch VALUES ('server scratch')")
    assert_idle(laptop)
    assert "scratch" not in laptop.tables()
    assert_never_saw(laptop, "server scratch")


def test_foreign_keys_to_skipped_and_up_tables_are_left_out_of_clones(server):
    hq = server(CRM, "tables: {product: {skip: true}, customer: {direction: up}}")
    laptop = hq.beside("laptop")
    omitted = report("clone", hq, laptop)["omitted_foreign_keys"]
    assert sorted(omitted, key=lambda key: key["table"]) == [
        {"table": "line", "columns": ["product"], "parent": "product"},
        {"table": "orders", "columns": ["customer"], "parent": "customer"}]
    laptop.edit("INSERT INTO line VALUES (4, 1, 'nut', 1), (5, 1, 'unheard of', 1)")
    converge(hq, laptop, tables=["orders", "line"])
    assert hq.ids("line") == [1, 2, 3, 4]
    assert laptop.conflict_kinds() == [("line", "constraint")]


def test_a_delete_cascades_into_the_servers_skipped_tables(server):
    hq = server(CRM, "tables: {line: {skip: true}}")
    laptop = hq.clone("laptop")
    laptop.edit("DELETE FROM orders WHERE id = 1")
    converge(hq, laptop, tables=["orders"])
    assert hq.ids("orders") == [2] and hq.ids("line") == [3]
