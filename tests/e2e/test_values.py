"""Any legal table syncs, and values keep their type and bytes."""

import pytest

from schemas import CRM
from support import assert_same, converge, quote

VALUES = [
    "NULL", "0", "1", "-1", "9223372036854775807", "-9223372036854775808", "1.0", "-0.0", "0.1",
    "1.7976931348623157e308", "4.9406564584124654e-324", "9e999", "-9e999", "9007199254740993",
    "''", "'1'", "'1.0'", "' 1'", "'007'", "'a' || char(0) || 'b'", "char(0)", "'😀 ünï'",
    "CAST(x'ff80' AS TEXT)", "'it''s' || char(13, 10)", "x''", "x'00'", "x'31'", "zeroblob(70000)"]
NAMES = ["order", "two words", 'say "hi"', "it's", "[x]", "`y`", "a.b", "größe 😀", "%s%n", "?1",
         "; DROP TABLE t; --", "line\nbreak", "1", "new", "old", "rowid", "oid", "_rowid_", "level",
         "sync_version", "sync_level", "SYKEY", "table_name", "record_key", "c0", "op", "seq"]


def test_values_keep_their_type_and_bytes_in_every_affinity(server, database):
    def fill(first):
        return "".join(f"INSERT INTO t VALUES ({first + n}, {', '.join([value] * 5)});"
                       for n, value in enumerate(VALUES))
    schema = "CREATE TABLE t (id INTEGER PRIMARY KEY, a, b TEXT, c INTEGER, d REAL, e NUMERIC);"
    plain = database(schema + fill(0) + fill(100) + fill(200), "plain")
    hq = server(schema + fill(0))
    laptop = hq.clone("laptop")
    hq.edit(fill(100))
    laptop.edit(fill(200))
    laptop.sync()
    assert_same(plain, hq, laptop)


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_change_from_any_value_to_any_other_is_noticed(server, side):
    hq = server("CREATE TABLE t (id INTEGER PRIMARY KEY, v); BEGIN;" + "".join(
        f"INSERT INTO t (v) VALUES ({value});" for value in VALUES for _ in VALUES) + "COMMIT")
    laptop = hq.clone("laptop")
    writer = hq if side == "server" else laptop
    writer.edit("".join(f"UPDATE t SET v = {value} WHERE (id - 1) % {len(VALUES)} = {n};"
                        for n, value in enumerate(VALUES)))
    expected = writer.contents()
    converge(hq, laptop)
    assert hq.contents() == expected


@pytest.mark.parametrize("definition, keys", [
    ("(k TEXT PRIMARY KEY, v)", ["''", "'a'", "'A'", "'a' || char(0)", "'😀'", "'a '"]),
    ("(k BLOB PRIMARY KEY, v)", ["x''", "x'00'", "x'0000'", "x'ff'", "x'61'", "'a'"]),
    ("(k PRIMARY KEY, v) WITHOUT ROWID", ["1", "'1'", "x'31'", "1.5", "-9e999", "'1.5'"]),
    ("(k TEXT PRIMARY KEY COLLATE NOCASE, v)", ["'a'", "'B'", "'c'", "'D'", "'é'", "'É'"]),
    ("(k REAL PRIMARY KEY, v)", ["0.1", "0.2", "1", "1e300", "-1e-300", "0.30000000000000004"]),
    ("(k INTEGER PRIMARY KEY, v)",
     ["9223372036854775807", "-9223372036854775808", "0", "9223372036854775806", "-2", "1"]),
    ("(k INTEGER PRIMARY KEY DESC, v)", ["1", "2", "3", "4", "5", "6"]),
    ("(k ANY PRIMARY KEY, v TEXT) STRICT", ["1", "'1'", "x'31'", "2.5", "'2.5'", "''"]),
    ("(j TEXT, k TEXT, v TEXT, PRIMARY KEY (k DESC, j)) STRICT, WITHOUT ROWID",
     ["'a', 'bc'", "'ab', 'c'", "'', 'abc'", "'abc', ''", "'a,b', 'c'", "'a', 'b,c'"]),
], ids=["text", "blob", "mixed", "nocase", "real", "extremes", "descending", "strict", "composite"])
def test_every_kind_of_key_tells_its_rows_apart(server, database, definition, keys):
    inserts = [f"INSERT INTO t VALUES ({key}, 'row {n}');" for n, key in enumerate(keys)]
    schema = f"CREATE TABLE t {definition};" + "".join(inserts[:4])
    plain, hq = database(schema, "plain"), server(schema)
    laptop = hq.clone("laptop")
    for writer, n in ((hq, 0), (laptop, 1)):
        edit = inserts[4 + n] + f"""UPDATE t SET v = 'edited {n}' WHERE v = 'row {n}';
                                    DELETE FROM t WHERE v = 'row {n + 2}'"""
        writer.edit(edit)
        plain.edit(edit)
    converge(plain, laptop)
    assert_same(plain, hq)


def test_nocase_keys_that_differ_only_in_case_are_one_key(server):
    hq = server("CREATE TABLE tag (name TEXT PRIMARY KEY COLLATE NOCASE, colour)")
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO tag VALUES ('urgent', 'red')")
    laptop.edit("INSERT INTO tag VALUES ('URGENT', 'blue')")
    converge(hq, laptop)
    assert hq.rows("SELECT * FROM tag") == [("urgent", "red")]
    assert laptop.conflict()["lost"] == {"name": "URGENT", "colour": "blue"}


def test_generated_columns_are_computed_on_each_side(server):
    hq = server("""CREATE TABLE box (id INTEGER PRIMARY KEY, area AS (w * h) STORED, w, h,
                                     label TEXT AS (w || 'x' || h) VIRTUAL UNIQUE);
                   INSERT INTO box (w, h) VALUES (1, 1), (7, 7)""")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE box SET w = 2 WHERE id = 1")
    laptop.edit("UPDATE box SET h = 3 WHERE id = 1; REPLACE INTO box (w, h) VALUES (7, 7)")
    converge(hq, laptop)
    assert hq.rows("SELECT id, area, label FROM box") == [(1, 6, "2x3"), (3, 49, "7x7")]
    assert hq.conflicts() == []


def test_a_table_that_is_all_key_syncs(server):
    hq = server("""CREATE TABLE a (id INTEGER PRIMARY KEY);
                   CREATE TABLE b (x, y, PRIMARY KEY (x, y))""")
    laptop = hq.clone("laptop")
    for database in (hq, laptop):
        database.edit("INSERT INTO a DEFAULT VALUES; INSERT INTO b VALUES (1, 2)")
    converge(hq, laptop)
    assert (hq.count("a"), hq.count("b"), hq.conflicts()) == (2, 1, [])


def test_any_legal_name_will_do_for_a_table_or_a_column(server):
    names = [quote(name) for name in NAMES]
    hq = server("".join(
        f"""CREATE TABLE {name} (id INTEGER PRIMARY KEY, {name} TEXT UNIQUE,
                                 "parent)" REFERENCES {name});
            INSERT INTO {name} VALUES (1, 'old', NULL);""" for name in names)
        + f"CREATE TABLE t ({', '.join(names)}, PRIMARY KEY ({names[2]}, {names[3]}))")
    laptop = hq.clone("laptop")
    for database, who in ((hq, "hq"), (laptop, "laptop")):
        database.edit("".join(f"""UPDATE {name} SET {name} = '{who}';
                                  INSERT INTO {name} VALUES (NULL, 'new {who}', 1);"""
                              for name in names)
                      + f"INSERT INTO t VALUES ({', '.join([repr(who)] * len(names))})")
    converge(hq, laptop)
    assert {hq.count(name) for name in NAMES} == {3} and hq.count("t") == 2
    assert {item["table"]: item["lost"] for item in laptop.conflicts()} == {
        name: {name: "laptop"} for name in NAMES}


def test_comments_and_odd_quoting_in_a_definition_survive_cloning(server):
    hq = server("""
        CREATE TABLE hidden (id INTEGER PRIMARY KEY);
        create table if not exists 'odd' ( -- a comment, with (brackets
            [id] integer /* REFERENCES nothing, */ primary key,
            `a` text default 'REFERENCES hidden (id), )' check (a <> ')'),
            b constraint "to hidden" references [hidden](id) on delete set null
                not deferrable default 5 not null,
            c, constraint again foreign key (c) references hidden match simple unique (c))""",
                "tables: {hidden: {skip: true}}")
    laptop = hq.clone("laptop")
    assert laptop.rows("PRAGMA table_xinfo(odd)") == hq.rows("PRAGMA table_xinfo(odd)")
    assert laptop.rows("PRAGMA foreign_key_list(odd)") == []
    assert laptop.value("SELECT count(*) FROM pragma_index_list('odd') WHERE \"unique\"") == 1


def test_a_utf16_database_syncs(server):
    hq = server("PRAGMA encoding = 'UTF-16le';" + CRM)
    laptop = hq.clone("laptop")
    hq.edit("UPDATE customer SET city = 'Tromsø 😀'")
    laptop.edit("INSERT INTO product VALUES ('größe', '😀', 1)")
    converge(hq, laptop)
    assert hq.value("SELECT title FROM product WHERE code = 'größe'") == "😀"


@pytest.mark.parametrize("server_mode", ["wal", "delete"])
@pytest.mark.parametrize("client_mode", ["wal", "delete"])
def test_journal_modes_work_and_are_left_alone(server, server_mode, client_mode):
    hq = server(f"PRAGMA journal_mode = {server_mode};" + CRM)
    laptop = hq.clone("laptop")
    assert laptop.value("PRAGMA journal_mode") == server_mode
    laptop.edit(f"PRAGMA journal_mode = {client_mode}; UPDATE customer SET phone = '0'")
    hq.edit("UPDATE customer SET city = 'Moss'")
    converge(hq, laptop)
    assert hq.rows("SELECT DISTINCT phone, city FROM customer") == [("0", "Moss")]
    assert hq.value("PRAGMA journal_mode") == server_mode
    assert laptop.value("PRAGMA journal_mode") == client_mode
