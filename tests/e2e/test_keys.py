"""Keys that collide: assigned ones are renumbered, written ones are never altered."""

import pytest

from schemas import CRM, new_order, quantities
from support import converge

YEARS = """
CREATE TABLE year (id INTEGER PRIMARY KEY, motto TEXT);
CREATE TABLE goal (id INTEGER PRIMARY KEY, year INTEGER REFERENCES year, what TEXT);
"""
REUSE_ORDER_2 = "DELETE FROM orders WHERE id = 2;" + new_order(1, "reused", 4)


def test_two_orders_with_one_id_both_survive_with_their_own_lines(hq, laptop, tablet):
    laptop.edit(new_order(1, "laptop", 10, 11))
    tablet.edit(new_order(2, "tablet", 20, 21))
    assert laptop.sync()["renumbered"] == 0
    assert tablet.sync()["renumbered"] == 3
    converge(hq, laptop, tablet)
    assert (quantities(hq, "laptop"), quantities(hq, "tablet")) == ([10, 11], [20, 21])
    assert hq.value("SELECT id FROM orders WHERE note = 'laptop'") == 3
    assert hq.conflicts() == []


def test_identical_orders_made_in_three_places_are_three_orders(hq, laptop, tablet):
    for database in (hq, laptop, tablet):
        database.edit(new_order(1, "same", 9))
    converge(hq, laptop, tablet)
    assert hq.column("SELECT count(*) FROM line WHERE quantity = 9 GROUP BY orders") == [1, 1, 1]


def test_renumbering_onto_keys_that_the_batch_itself_uses(hq, laptop):
    hq.edit(new_order(1, "hq", 1))
    laptop.edit("".join(new_order(2, f"order {n}", n) for n in range(10, 15)))
    converge(hq, laptop)
    assert [quantities(hq, f"order {n}") for n in range(10, 15)] == [[n] for n in range(10, 15)]


def test_an_existing_row_follows_the_renumbered_parent_it_was_moved_to(hq, laptop):
    hq.edit(new_order(1, "hq"))
    laptop.edit(new_order(1, "laptop") + "UPDATE line SET orders = 3 WHERE id = 1")
    converge(hq, laptop)
    assert (quantities(hq, "laptop"), quantities(hq, "hq")) == ([5], [])


def test_renumbering_passes_through_keys_made_of_foreign_keys(server):
    hq = server("""
        CREATE TABLE invoice (id INTEGER PRIMARY KEY, who);
        CREATE TABLE detail (id INTEGER PRIMARY KEY REFERENCES invoice, who);
        CREATE TABLE item (invoice REFERENCES detail, n, who, PRIMARY KEY (invoice, n));
        CREATE TABLE tax (invoice, n, who, PRIMARY KEY (invoice, n),
                          FOREIGN KEY (invoice, n) REFERENCES item) WITHOUT ROWID""")
    laptop = hq.clone("laptop")
    for database, who in ((hq, "hq"), (laptop, "laptop")):
        database.edit(f"""
            INSERT INTO invoice (who) VALUES ('{who}'); INSERT INTO detail VALUES (1, '{who}');
            INSERT INTO item VALUES (1, 1, '{who}'); INSERT INTO tax VALUES (1, 1, '{who}')""")
    converge(hq, laptop)
    for table in ("invoice", "detail"):
        assert hq.rows(f"SELECT * FROM {table} ORDER BY 1") == [(1, "hq"), (2, "laptop")]
    for table in ("item", "tax"):
        assert hq.rows(f"SELECT * FROM {table} ORDER BY 1") == [(1, 1, "hq"), (2, 1, "laptop")]


def test_an_assigned_key_is_not_kept_below_the_servers_high_water_mark(hq, laptop, tablet):
    laptop.edit(new_order(1, "short-lived"))
    converge(hq, laptop)
    witness = hq.clone("witness")
    laptop.edit("DELETE FROM orders WHERE id = 3")
    laptop.sync()
    tablet.edit(new_order(2, "tablet"))
    witness.edit("UPDATE orders SET note = 'meant for the deleted one' WHERE id = 3")
    converge(hq, tablet, witness)
    assert hq.value("SELECT id FROM orders WHERE note = 'tablet'") > 3
    assert witness.conflict_kinds() == [("orders", "deleted")]


def test_autoincrement_never_hands_out_a_key_that_a_client_brought(server):
    hq = server("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v)")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO t (v) VALUES ('a'), ('b')")
    laptop.sync()
    hq.edit("DELETE FROM t; INSERT INTO t (v) VALUES ('c')")
    converge(hq, laptop)
    assert hq.ids("t") == [3]


def test_refused_rows_get_keys_of_their_own(hq, laptop):
    hq.edit("DELETE FROM customer WHERE id = 2;" + new_order(1, "hq", 1))
    laptop.edit(new_order(2, "refused", 8))
    converge(hq, laptop)
    lost = {conflict["table"]: conflict["lost"] for conflict in laptop.conflicts()}
    assert lost["line"]["orders"] == lost["orders"]["id"]
    assert lost["orders"]["id"] not in hq.ids("orders")


def test_a_written_key_is_kept_even_below_the_high_water_mark(server):
    hq = server(YEARS + "INSERT INTO year VALUES (2030, 'far')")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO year VALUES (2024, 'near'), (0, 'zero'), (-5, 'before')")
    converge(hq, laptop)
    assert hq.ids("year") == [-5, 0, 2024, 2030]


def test_a_written_key_of_minus_one_is_not_mistaken_for_an_assigned_one(server):
    hq = server(YEARS + "INSERT INTO year VALUES (2030, 'far')")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO year VALUES (-1, 'unknown')")
    converge(hq, laptop)
    assert hq.ids("year") == [-1, 2030]


def test_an_assigned_key_steps_around_a_written_one_in_the_same_batch(server):
    hq = server(YEARS)
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO year (motto) VALUES ('hq')")
    laptop.edit("""INSERT INTO year (motto) VALUES ('assigned');
                   INSERT INTO year VALUES (2, 'written')""")
    converge(hq, laptop)
    assert hq.column("SELECT motto FROM year ORDER BY id") == ["hq", "written", "assigned"]


@pytest.mark.parametrize("policy", ["server", "client"])
def test_a_written_key_that_is_taken_is_held_with_its_dependents(server, policy):
    hq = server(YEARS, f"conflict: {policy}")
    laptop = hq.clone("laptop")
    for database, who in ((hq, "hq"), (laptop, "laptop")):
        database.edit(f"""INSERT INTO year VALUES (2024, '{who}');
                          INSERT INTO goal (year, what) VALUES (2024, '{who}')""")
    converge(hq, laptop)
    assert hq.rows("SELECT * FROM year") == [(2024, "hq")]
    assert hq.column("SELECT what FROM goal") == ["hq"]
    assert hq.conflict_kinds() == laptop.conflict_kinds() == [
        ("goal", "dependent"), ("year", "key_taken")]


def test_under_client_policy_a_taken_key_with_no_children_goes_to_the_client(server):
    hq = server(YEARS, "conflict: client")
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO year VALUES (2024, 'hq')")
    laptop.edit("INSERT INTO year VALUES (2024, 'laptop')")
    converge(hq, laptop)
    assert hq.rows("SELECT * FROM year") == [(2024, "laptop")]
    assert hq.conflict()["lost"]["motto"] == "hq"


def test_equal_rows_under_one_written_key_agree_and_their_sums_add(server):
    hq = server(CRM, "tables: {product: {merge: {stock: sum}}}")
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO product VALUES ('gear', 'Gear', 3)")
    laptop.edit("""INSERT INTO product VALUES ('gear', 'Gear', 4);
                   UPDATE line SET product = 'gear' WHERE id = 1""")
    converge(hq, laptop)
    assert hq.value("SELECT stock FROM product WHERE code = 'gear'") == 7
    assert hq.value("SELECT product FROM line WHERE id = 1") == "gear"
    assert hq.conflicts() == []


def test_keys_renumber_treats_the_applications_own_numbers_as_assigned(server):
    hq = server("""CREATE TABLE ticket (id INT NOT NULL PRIMARY KEY, who);
                   CREATE TABLE reply (id INTEGER PRIMARY KEY, ticket REFERENCES ticket, who)""",
                "tables: {ticket: {keys: renumber}}")
    laptop = hq.clone("laptop")
    for database, who in ((hq, "hq"), (laptop, "laptop")):
        database.edit(f"""INSERT INTO ticket SELECT coalesce(max(id), 0) + 1, '{who}' FROM ticket;
                          INSERT INTO reply (ticket, who) VALUES (1, '{who}')""")
    converge(hq, laptop)
    assert hq.rows("SELECT t.who, r.who FROM ticket t JOIN reply r ON r.ticket = t.id"
                   " ORDER BY t.id") == [("hq", "hq"), ("laptop", "laptop")]


def test_delete_then_insert_of_a_written_key_is_an_update(hq, laptop):
    hq.edit("UPDATE product SET stock = 7 WHERE code = 'nut'")
    laptop.edit("""DELETE FROM product WHERE code = 'nut';
                   INSERT INTO product VALUES ('nut', 'Hex nut', 50)""", foreign_keys=False)
    converge(hq, laptop)
    assert hq.rows("SELECT title, stock FROM product WHERE code = 'nut'") == [("Hex nut", 7)]
    assert hq.count("line") == 3 and hq.conflicts() == []


def test_a_reused_rowid_alone_replaces_the_old_row(hq, laptop, tablet):
    laptop.edit(REUSE_ORDER_2)
    converge(hq, laptop, tablet)
    assert hq.column("SELECT note FROM orders ORDER BY id") == ["first", "reused"]
    assert quantities(hq, "reused") == [4] and hq.conflicts() == []


@pytest.mark.parametrize("reusing", ["server", "earlier client", "later client"])
def test_a_reused_rowid_inherits_neither_children_nor_edits(hq, laptop, tablet, reusing):
    (hq if reusing == "server" else laptop).edit(REUSE_ORDER_2)
    tablet.edit("""UPDATE orders SET customer = 2 WHERE id = 2;
                   INSERT INTO line (orders, product, quantity) VALUES (2, 'nut', 99)""")
    converge(hq, *((tablet, laptop) if reusing == "later client" else (laptop, tablet)))
    assert hq.value("SELECT customer FROM orders WHERE note = 'reused'") == 1
    assert quantities(hq, "reused") == [4]
    if reusing == "later client":
        assert 99 in quantities(hq, "prickly pears")
    else:
        assert [table for table, _ in tablet.conflict_kinds()] == ["line", "orders"]


def test_a_delete_of_the_old_row_spares_the_row_that_reused_its_id(hq, laptop):
    hq.edit("DELETE FROM line WHERE id = 3; INSERT INTO line VALUES (NULL, 2, 'bolt', 7)")
    laptop.edit("DELETE FROM line WHERE id = 3")
    converge(hq, laptop)
    assert quantities(hq, "prickly pears") == [7]
