"""Rows that break a constraint are logged, the rest applies, and nothing makes room."""

import pytest

from support import assert_idle, converge, settle

SEATS = """CREATE TABLE seat (id INTEGER PRIMARY KEY, place {definition}, holder TEXT);
           INSERT INTO seat VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');"""
UNIQUE_SEATS = SEATS.format(definition="INTEGER NOT NULL UNIQUE")


def places(database):
    return database.column("SELECT place FROM seat ORDER BY id")


def test_a_unique_clash_is_logged_with_table_key_column_and_reason(hq, laptop):
    hq.edit("UPDATE customer SET name = 'Delta' WHERE id = 1")
    laptop.edit("""UPDATE customer SET name = 'Delta' WHERE id = 2;
                   UPDATE customer SET city = 'Cadiz' WHERE id = 3""")
    converge(hq, laptop)
    assert hq.column("SELECT name FROM customer WHERE id < 3 ORDER BY id") == ["Delta", "Borealis"]
    assert hq.value("SELECT city FROM customer WHERE id = 3") == "Cadiz"
    for conflict in (hq.conflict(), laptop.conflict()):
        assert (conflict["table"], conflict["key"]) == ("customer", {"id": 2})
        assert (conflict["kind"], conflict["columns"]) == ("constraint", ["name"])
        assert "unique" in conflict["reason"].lower() and conflict["lost"] == {"name": "Delta"}


def test_a_check_that_only_the_merged_row_breaks_refuses_that_row(server):
    hq = server("""CREATE TABLE stay (id INTEGER PRIMARY KEY, arrive, leave,
                                      CHECK (arrive < leave));
                   INSERT INTO stay VALUES (1, 1, 9), (2, 1, 9)""")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE stay SET arrive = 6 WHERE id = 1")
    laptop.edit("UPDATE stay SET leave = 4")
    converge(hq, laptop)
    assert hq.rows("SELECT * FROM stay") == [(1, 6, 9), (2, 1, 4)]
    conflict = laptop.conflict()
    assert "check" in conflict["reason"].lower() and "leave" in conflict["columns"]


@pytest.mark.parametrize("clause", ["REPLACE", "IGNORE", "ROLLBACK", "FAIL"])
def test_a_tables_own_conflict_clause_neither_makes_room_nor_hides_a_row(server, clause):
    hq = server(SEATS.format(definition=f"INTEGER UNIQUE ON CONFLICT {clause}"))
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO seat VALUES (4, 4, 'hq')")
    laptop.edit("INSERT INTO seat VALUES (5, 5, 'fine'), (6, 4, 'clash'), (7, 7, 'fine')")
    converge(hq, laptop)
    assert hq.ids("seat") == [1, 2, 3, 4, 5, 7]
    assert laptop.conflict()["lost"] == {"id": 6, "place": 4, "holder": "clash"}


@pytest.mark.parametrize("definition", [
    "INTEGER UNIQUE", "INTEGER NOT NULL UNIQUE", "TEXT NOT NULL UNIQUE",
    "INTEGER NOT NULL UNIQUE CHECK (place BETWEEN 0 AND 3)", "INTEGER UNIQUE ON CONFLICT REPLACE"])
@pytest.mark.parametrize("moves, expected", [
    ([(1, 0), (2, 1), (1, 2)], [2, 1, 3]), ([(3, 0), (2, 3), (1, 2), (3, 1)], [2, 3, 1])],
    ids=["swap", "rotation"])
def test_unique_values_change_places(server, definition, moves, expected):
    hq = server(SEATS.format(definition=definition) + """
        CREATE TABLE ticket (id INTEGER PRIMARY KEY, seat REFERENCES seat ON DELETE CASCADE);
        INSERT INTO ticket VALUES (1, 1), (2, 2), (3, 3)""")
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit("".join(f"UPDATE seat SET place = {to} WHERE id = {id};" for id, to in moves))
    converge(hq, laptop, tablet)
    assert list(map(int, places(hq))) == expected
    assert hq.count("ticket") == 3 and hq.conflicts() == []


def test_a_partial_unique_flag_moves_to_an_earlier_row(server):
    hq = server("""CREATE TABLE address (id INTEGER PRIMARY KEY, owner, main);
                   CREATE UNIQUE INDEX one_main ON address (owner) WHERE main;
                   INSERT INTO address VALUES (1, 'a', 0), (2, 'a', 1)""")
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit("UPDATE address SET main = 0; UPDATE address SET main = 1 WHERE id = 1")
    converge(hq, laptop, tablet)
    assert hq.column("SELECT id FROM address WHERE main") == [1]


def test_values_swap_under_a_unique_expression(server):
    hq = server(SEATS.format(definition="") + "CREATE UNIQUE INDEX i ON seat (lower(holder))")
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit("""UPDATE seat SET holder = NULL WHERE id < 3;
                   UPDATE seat SET holder = iif(id = 1, 'B', 'A') WHERE id < 3""")
    converge(hq, laptop, tablet)
    assert hq.column("SELECT holder FROM seat ORDER BY id") == ["B", "A", "c"]


def test_a_unique_value_freed_by_a_delete_is_taken_in_the_same_sync(server):
    hq = server(UNIQUE_SEATS)
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit("""DELETE FROM seat WHERE id = 3; UPDATE seat SET place = 3 WHERE id = 2;
                   INSERT INTO seat VALUES (0, 2, 'new')""")
    converge(hq, laptop, tablet)
    assert places(hq) == [2, 1, 3] and hq.conflicts() == []


def test_half_a_swap_that_is_refused_leaves_no_temporary_value(server):
    hq = server(UNIQUE_SEATS + """CREATE TRIGGER vet BEFORE UPDATE ON seat WHEN new.holder = 'x'
                                  BEGIN SELECT RAISE(ABORT, 'barred'); END""")
    laptop = hq.clone("laptop")
    laptop.edit("""UPDATE seat SET place = 0 WHERE id = 1;
                   UPDATE seat SET place = 1, holder = 'x' WHERE id = 2;
                   UPDATE seat SET place = 2 WHERE id = 1""")
    converge(hq, laptop)
    assert places(hq) == [1, 2, 3] and len(laptop.conflicts()) == 2


def test_a_server_row_that_a_client_only_index_rejects_is_logged_as_unfit(hq, laptop):
    laptop.edit("CREATE UNIQUE INDEX one_per_city ON customer (city)")
    hq.edit("""INSERT INTO customer (id, name, city) VALUES (4, 'Delta', 'Oslo');
               UPDATE product SET stock = 1""")
    settle(laptop)
    assert laptop.ids("customer") == [1, 2, 3] and hq.ids("customer") == [1, 2, 3, 4]
    assert laptop.column("SELECT DISTINCT stock FROM product") == [1]
    conflict = laptop.conflict()
    assert (conflict["kind"], conflict["lost"]["name"]) == ("unfit", "Delta")
    hq.edit("UPDATE customer SET phone = '444' WHERE id = 4")
    laptop.sync()
    assert_idle(laptop)
    assert hq.count("customer") == 4
