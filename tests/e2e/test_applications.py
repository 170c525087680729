"""Schemas and habits of real applications."""

import pytest

from schemas import CRM, CRM_BY_REP, new_order, quantities
from support import assert_same, converge, failure, run, settle

TOTALS = """
CREATE TABLE invoice (id INTEGER PRIMARY KEY, total INTEGER NOT NULL DEFAULT 0);
CREATE TABLE item (id INTEGER PRIMARY KEY, invoice REFERENCES invoice ON DELETE CASCADE, amount);
CREATE TRIGGER item_added AFTER INSERT ON item BEGIN UPDATE invoice
    SET total = (SELECT sum(amount) FROM item WHERE invoice = new.invoice)
    WHERE id = new.invoice; END;
INSERT INTO invoice DEFAULT VALUES;
"""


def test_totals_that_a_server_trigger_keeps_add_up_over_clients(server):
    hq = server(TOTALS)
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    for client, amount in ((laptop, 3), (tablet, 4)):
        client.edit(f"""INSERT INTO invoice DEFAULT VALUES;
                        INSERT INTO item (invoice, amount) VALUES (1, {amount}), (2, {amount})""")
    converge(hq, laptop, tablet)
    assert hq.column("SELECT total FROM invoice ORDER BY id") == [7, 3, 4]


def test_an_updated_at_trigger_on_every_side_converges(server):
    touch = """CREATE TRIGGER touch AFTER UPDATE ON t WHEN new.at IS old.at
               BEGIN UPDATE t SET at = random() WHERE id = new.id; END;"""
    hq = server("CREATE TABLE t (id INTEGER PRIMARY KEY, a, b, at DEFAULT (random()));"
                "INSERT INTO t (id) VALUES (1);" + touch)
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit(touch + "UPDATE t SET a = 1")
    tablet.edit(touch + "UPDATE t SET b = 2")
    converge(hq, laptop, tablet)
    assert hq.rows("SELECT a, b FROM t") == [(1, 2)]


def test_a_trigger_on_a_middle_tier_runs_for_its_tills_and_its_effects_go_up(server):
    hq = server(TOTALS + "DROP TRIGGER item_added")
    branch = hq.clone("branch")
    branch.edit(TOTALS[TOTALS.index("CREATE TRIGGER"):TOTALS.index("INSERT INTO invoice")])
    branch.init()
    till = branch.clone("till")
    till.edit("INSERT INTO item (invoice, amount) VALUES (1, 5)")
    converge(hq, till, branch)
    assert hq.column("SELECT total FROM invoice") == [5]


@pytest.mark.parametrize("column", ["parent TEXT", "parent", "parent BIGINT"])
def test_a_foreign_key_of_another_affinity_is_renumbered_and_followed(server, column):
    hq = server(f"""CREATE TABLE folder (id INTEGER PRIMARY KEY, area, who);
                    CREATE TABLE file (id INTEGER PRIMARY KEY, {column} REFERENCES FOLDER(ID), who)
                 """, "tables: {folder: {territory: area}}")
    north = hq.clone("north", "north")
    for database, who in ((hq, "hq"), (north, "north")):
        database.edit(f"""INSERT INTO folder (area, who) VALUES ('north', '{who}');
                          INSERT INTO file (parent, who) VALUES ('1', '{who}')""")
    converge(hq, north)
    assert hq.rows("SELECT folder.who, file.who FROM file JOIN folder ON folder.id = parent"
                   " ORDER BY 1") == [("hq", "hq"), ("north", "north")]
    hq.edit("UPDATE folder SET area = 'south'")
    north.sync()
    assert north.count("file") == 0


def test_children_that_spell_a_nocase_key_differently_follow_their_parent(server):
    hq = server("""CREATE TABLE account (mail TEXT PRIMARY KEY COLLATE NOCASE, area);
                   CREATE TABLE visit (id INTEGER PRIMARY KEY, mail TEXT REFERENCES account);
                   INSERT INTO account VALUES ('a@x', 'north'); INSERT INTO visit VALUES (1, 'A@X')
                """, "tables: {account: {territory: area}}")
    north, south = hq.clone("north", "north"), hq.clone("south", "south")
    north.edit("INSERT INTO visit VALUES (2, 'a@X')")
    hq.edit("UPDATE account SET area = 'south'")
    settle(north, south)
    assert (north.ids("visit"), south.ids("visit")) == ([], [1, 2])


def test_a_generated_column_is_refused_as_a_territory_and_its_expression_works(database):
    hq = database("""CREATE TABLE t (id INTEGER PRIMARY KEY, zip, area AS (substr(zip, 1, 1)));
                     INSERT INTO t VALUES (1, '1000'), (2, '2000')""")
    assert "generated" in hq.init_refusal("tables: {t: {territory: area}}")
    hq.init('tables: {t: {territory: [{expression: "substr(zip, 1, 1)"}]}}')
    laptop = hq.clone("laptop", "1")
    hq.edit("UPDATE t SET zip = 3000 - zip")
    laptop.edit("INSERT INTO t (zip) VALUES ('1999')")
    settle(laptop)
    assert laptop.ids("t") == [2, 3]


@pytest.mark.parametrize("reference", ["absent (id)", "customer (city)"])
def test_a_foreign_key_that_sqlite_cannot_enforce_stops_nothing(server, reference):
    hq = server(CRM + f"""CREATE TABLE legacy (id INTEGER PRIMARY KEY, v REFERENCES {reference});
                          INSERT INTO legacy VALUES (1, 'Oslo')""")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO legacy VALUES (2, 'Bergen'); UPDATE customer SET phone = '0'",
                foreign_keys=False)
    hq.edit("UPDATE legacy SET v = 'Seville'", foreign_keys=False)
    assert laptop.sync()["conflicts"] == 0
    assert laptop.contents() == hq.contents() and hq.count("legacy") == 2


@pytest.mark.parametrize("definition, needs", [
    ("v TEXT COLLATE LOCALIZED UNIQUE", "LOCALIZED"), ("v CHECK (is_valid(v))", "is_valid")])
def test_a_table_that_needs_the_applications_own_code_is_refused_at_init(
        database, definition, needs):
    hq = database(CRM)
    with hq.connect() as connection:
        connection.create_collation("LOCALIZED", lambda a, b: (a > b) - (a < b))
        connection.create_function("is_valid", 1, bool, deterministic=True)
        connection.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {definition})")
    result = run("init", hq, status=None)
    assert result.returncode in (1, 2) and needs in result.stderr and '"t"' in result.stderr
    hq.init("tables: {t: {skip: true}}")
    converge(hq, hq.clone("laptop"), tables=["customer"])


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_database_survives_being_dumped_and_loaded_with_edits_pending(hq, laptop, side):
    hq.edit(new_order(1, "hq", 1))
    laptop.edit(new_order(1, "laptop", 2))
    reloaded = hq if side == "server" else laptop
    with reloaded.connect() as connection:
        dump = "\n".join(connection.iterdump())
    reloaded.path.unlink()
    reloaded.edit(dump + "ANALYZE; VACUUM", foreign_keys=False)
    converge(hq, laptop)
    assert (quantities(hq, "hq"), quantities(hq, "laptop")) == ([1], [2])


def test_an_application_that_reloads_a_whole_table_keeps_other_peoples_edits(hq, laptop):
    hq.edit("UPDATE customer SET city = 'Moss' WHERE id = 2;" + new_order(2, "hq", 1))
    laptop.edit("""CREATE TEMP TABLE saved AS SELECT * FROM customer; DELETE FROM customer;
                   INSERT INTO customer SELECT id, name, rep, '0', city FROM saved""",
                foreign_keys=False)
    converge(hq, laptop)
    assert hq.rows("SELECT phone, city FROM customer WHERE id = 2") == [("0", "Moss")]
    assert hq.conflicts() == []


def test_an_assigned_row_saved_again_under_its_own_id_is_still_renumbered(hq, laptop):
    hq.edit(new_order(2, "hq", 1))
    laptop.edit(new_order(1, "draft", 2) + "REPLACE INTO orders VALUES (3, 1, 'saved')",
                foreign_keys=False)
    converge(hq, laptop)
    assert (quantities(hq, "hq"), quantities(hq, "saved")) == ([1], [2])


def test_a_cascade_into_a_down_table_is_no_way_round_its_rule(server):
    hq = server(CRM, "tables: {line: {direction: down}}")
    laptop = hq.clone("laptop")
    laptop.edit("DELETE FROM orders WHERE id = 1")
    converge(hq, laptop)
    assert hq.count("line") == 3 and laptop.conflicts() != []


def test_rows_of_an_up_table_stay_when_their_parent_is_deleted_or_evicted(server):
    office = server(CRM + """CREATE TABLE visit (id INTEGER PRIMARY KEY,
                                                 customer REFERENCES customer)""",
                    CRM_BY_REP + "  visit: {direction: up}")
    north = office.clone("north", "north")
    north.edit("INSERT INTO customer (name, rep) VALUES ('Delta', 'north');"
               "INSERT INTO visit (customer) VALUES (2), (3)")
    north.sync()
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 2")
    settle(north)
    assert north.column("SELECT customer FROM visit") == [2, 4]
    assert office.column("SELECT customer FROM visit") == [2, 4]


def test_an_excluded_unique_column_with_a_random_default_stays_unique(server):
    hq = server("""CREATE TABLE t (id INTEGER PRIMARY KEY, v,
                                   token NOT NULL UNIQUE DEFAULT (hex(randomblob(8))));
                   INSERT INTO t (v) VALUES (1), (2)""",
                "tables: {t: {exclude: [token]}}")
    laptop = hq.clone("laptop")
    laptop.edit("INSERT INTO t (v) VALUES (3), (4)")
    settle(laptop)
    assert hq.column("SELECT v FROM t ORDER BY v") == [1, 2, 3, 4]


def test_two_reps_who_hand_one_customer_to_different_people_agree(office, north, south):
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 1")
    west = office.clone("west", "west")
    north.edit("UPDATE customer SET rep = 'west' WHERE id = 1")
    settle(north, south, west)
    assert [client.ids("orders") for client in (north, south, west)] == [[], [1, 2], []]
    assert north.conflict()["lost"] == {"rep": "west"}


def test_a_rep_cannot_take_back_a_customer_with_an_offline_edit(server):
    office = server(CRM, "conflict: client" + CRM_BY_REP)
    north = office.clone("north", "north")
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 1;" + new_order(1, "theirs", 1))
    north.edit("REPLACE INTO customer VALUES (1, 'Acme', 'north', 'new', 'Oslo')",
               foreign_keys=False)
    settle(north)
    assert north.ids("orders") == []
    assert office.rows("SELECT rep, phone FROM customer WHERE id = 1") == [("south", "new")]


def test_a_client_reached_through_a_symbolic_link_is_the_same_client(hq, laptop):
    link = hq.beside("link")
    link.path.symlink_to(laptop.path)
    link.edit("UPDATE customer SET phone = '0'")
    link.sync()
    assert_same(hq, laptop)


def test_a_middle_tier_cannot_be_pointed_at_itself_or_its_own_client(hq, laptop):
    laptop.init()
    till = laptop.clone("till")
    till.init()
    for wrong in (laptop, till):
        failure("sync", laptop, "--server", wrong)
    converge(hq, laptop, till)
