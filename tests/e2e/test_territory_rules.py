"""Which rows each kind of territory rule gives a client, and what `init` will not guess."""

import pytest

from schemas import CRM, CRM_BY_REP, SOUTH_SECRETS
from support import assert_never_saw, assert_no_orphans, report, run, settle

LEADS = """
CREATE TABLE lead (id INTEGER PRIMARY KEY, owner TEXT, state TEXT);
CREATE TABLE team (lead INTEGER NOT NULL REFERENCES lead ON DELETE CASCADE, member TEXT NOT NULL,
                   PRIMARY KEY (lead, member));
CREATE TABLE call (id INTEGER PRIMARY KEY, lead INTEGER REFERENCES lead ON DELETE CASCADE);
INSERT INTO lead VALUES (1, 'red', 'CA'), (2, 'blue', 'NY'), (3, 'blue', 'OR'), (4, NULL, NULL);
INSERT INTO team VALUES (2, 'red'), (2, 'green');
INSERT INTO call VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, NULL);
"""
COAST = "{expression: \"CASE WHEN state IN ('CA', 'OR') THEN 'west' ELSE 'east' END\"}"
SHIPMENTS = CRM + """
CREATE TABLE shipment (id INTEGER PRIMARY KEY, bill_to INTEGER REFERENCES customer,
                       ship_to INTEGER REFERENCES customer);
INSERT INTO shipment VALUES (1, 1, 3), (2, 3, 1), (3, 3, 3);
"""


def test_a_client_holds_its_territory_its_followers_and_the_shared_tables(north):
    assert [north.ids(table) for table in ("customer", "orders", "line")] == [[1, 2], [1], [1, 2]]
    assert north.count("product") == 2
    assert_no_orphans(north)
    assert_never_saw(north, *SOUTH_SECRETS)


@pytest.mark.parametrize("rule, held", [
    ("owner", {"red": [1], "blue": [2, 3]}),
    (f"[{COAST}]", {"west": [1, 3], "east": [2, 4]}),
    ("[{through: team.member}]", {"red": [2], "blue": []}),
    (f"[{{column: owner}}, {COAST}, {{through: team.member}}]", {"red": [1, 2], "west": [1, 3]}),
], ids=["column", "expression", "link-table", "all-three"])
def test_each_kind_of_rule_selects_its_rows_and_their_followers(server, rule, held):
    hq = server(LEADS, f"tables: {{lead: {{territory: {rule}}}}}")
    clients = {territory: hq.clone(territory, territory) for territory in held}
    assert {name: client.ids("lead") for name, client in clients.items()} == held
    assert {name: client.ids("call") for name, client in clients.items()} == held

    hq.edit("""INSERT INTO lead SELECT id + 10, owner, state FROM lead;
               INSERT INTO team SELECT lead + 10, member FROM team;
               INSERT INTO call SELECT id + 10, lead + 10 FROM call""")
    for name, client in clients.items():
        client.sync()
        assert client.ids("lead") == client.ids("call") == held[name] + [
            id + 10 for id in held[name]]


def test_a_row_in_no_territory_reaches_only_clients_that_hold_everything(server):
    hq = server(LEADS, "tables: {lead: {territory: owner}}")
    named, everything = hq.clone("named", "red", "blue"), hq.clone("all", options=["--all"])
    hq.edit("UPDATE lead SET owner = NULL WHERE id = 1; INSERT INTO lead VALUES (5, NULL, 'TX')")
    settle(named, everything)
    assert named.ids("lead") == named.ids("call") == [2, 3]
    assert everything.contents() == hq.contents()


def test_territory_names_are_the_values_text_compared_bytewise(server):
    rows = "(1, 'a'), (2, 'A'), (3, 7), (4, '7'), (5, '07'), (6, 'a '), (7, 'ü''%'), (8, 'all')"
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, area COLLATE NOCASE);
                    INSERT INTO t VALUES {rows}""", "tables: {t: {territory: area}}")
    laptop = hq.clone("laptop", "a", "7", "ü'%", "all")
    assert laptop.ids("t") == [1, 3, 4, 7, 8]
    hq.edit("INSERT INTO t SELECT id + 10, area FROM t; UPDATE t SET area = 'A' WHERE id = 1")
    laptop.sync()
    assert laptop.ids("t") == [3, 4, 7, 8, 11, 13, 14, 17, 18]


def test_rows_follow_through_composite_foreign_keys(server):
    hq = server("""
        CREATE TABLE site (land, n, area, PRIMARY KEY (land, n));
        CREATE TABLE room (id INTEGER PRIMARY KEY, n, land,
                           FOREIGN KEY (n, land) REFERENCES site (n, land));
        INSERT INTO site VALUES ('no', 1, 'north'), ('no', 2, 'south'), ('es', 1, 'south');
        INSERT INTO room VALUES (1, 1, 'no'), (2, 2, 'no'), (3, 1, 'es')""",
                "tables: {site: {territory: area}, room: {follows: site}}")
    north = hq.clone("north", "north")
    assert north.ids("room") == [1]
    hq.edit("UPDATE site SET area = iif(land = 'es', 'north', 'south')")
    north.sync()
    assert north.ids("room") == [3]
    assert hq.column("SELECT record_key FROM itacaq WHERE table_name = 'site' ORDER BY 1") == [
        '["es",1]', '["no",1]']


def test_a_tree_follows_its_root_and_a_cycle_ends(server):
    hq = server("""CREATE TABLE folder (id INTEGER PRIMARY KEY, owner, parent REFERENCES folder);
                   INSERT INTO folder VALUES (1, 'red', NULL), (2, NULL, 1), (3, NULL, 2),
                                             (4, 'blue', NULL), (5, NULL, 6), (6, NULL, 5)""",
                "tables: {folder: {territory: owner, follows: folder}}")
    red, blue = hq.clone("red", "red"), hq.clone("blue", "blue")
    assert (red.ids("folder"), blue.ids("folder")) == ([1, 2, 3], [4])
    hq.edit("UPDATE folder SET parent = 4 WHERE id = 2;"
            "UPDATE folder SET owner = 'red' WHERE id = 5")
    settle(red, blue)
    assert (red.ids("folder"), blue.ids("folder")) == ([1, 5, 6], [2, 3, 4])
    hq.edit("UPDATE folder SET owner = NULL WHERE id = 5")
    red.sync()
    assert red.ids("folder") == [1]


@pytest.mark.parametrize("follows, held, omitted", [
    ("customer.ship_to", [2], [["bill_to"]]), ("bill_to", [1], [["ship_to"]]),
    ("[bill_to, ship_to]", [1, 2], [["bill_to"], ["ship_to"]])])
def test_follows_picks_a_route_and_keys_that_may_point_outside_are_left_out(
        server, follows, held, omitted):
    hq = server(SHIPMENTS, CRM_BY_REP + f"  shipment: {{follows: {follows}}}")
    north = hq.beside("north")
    outcome = report("clone", hq, north, "--territory", "north")
    assert north.ids("shipment") == held
    assert sorted(key["columns"] for key in outcome["omitted_foreign_keys"]) == omitted
    assert north.value("SELECT count(*) FROM pragma_foreign_key_list('line')") == 2
    assert_no_orphans(north)
    told = run("clone", hq, hq.beside("south"), "--territory", "south")
    assert omitted[0][0] in told.stdout + told.stderr


def test_init_prints_its_decision_for_each_table(database):
    hq = database(CRM)
    printed = run("init", hq, *hq.config_options(CRM_BY_REP)).stdout
    decided = {table["name"]: table["territory"] for table in hq.init()["tables"]}
    assert decided["product"] == "all" and "rep" in decided["customer"]
    assert "follows customer" in decided["orders"] and "follows orders" in decided["line"]
    assert all(name in printed and phrase in printed for name, phrase in decided.items())


@pytest.mark.parametrize("extra", ["", "  shipment: {follows: customer}", "others: all"])
def test_init_stops_on_a_table_with_several_routes(database, extra):
    message = database(SHIPMENTS).init_refusal(CRM_BY_REP + extra)
    assert all(word in message for word in ("shipment", "follows:", "bill_to", "ship_to"))


def test_init_stops_on_a_table_with_no_route(database):
    message = database(CRM).init_refusal("tables: {customer: {territory: rep}}")
    assert all(word in message for word in ("product", "territory: all", "skip: true", "others"))


@pytest.mark.parametrize("others, shared", [("all", True), ("skip", False)])
def test_others_settles_the_tables_with_no_route(server, others, shared):
    hq = server(CRM, f"others: {others}\ntables: {{customer: {{territory: rep}}}}")
    north = hq.clone("north", "north")
    assert ("product" in north.tables()) == shared and north.ids("line") == [1, 2]


def test_init_names_a_missing_index_with_the_statement_that_adds_it(database):
    hq = database(CRM + "DROP INDEX line_orders")
    told = run("init", hq, *hq.config_options(CRM_BY_REP))
    advice = hq.init()["advice"]
    (statement,) = [item["sql"] for item in advice if "line" in item["sql"]]
    assert statement in told.stdout + told.stderr
    hq.edit(";".join(item["sql"] for item in advice))
    assert hq.init()["advice"] == []


@pytest.mark.parametrize("expression, reason", [
    ("date('now')", "clock"), ("iif(city < CURRENT_DATE, 'a', 'b')", "clock"),
    ("iif(julianday() > 0, rep, city)", "clock"),
    ("CASE WHEN city = 'Nowhere' THEN strftime('%Y', 'now') END", "clock"),
    ("(SELECT max(note) FROM orders)", "other rows"), ("max(rep)", "aggregate"),
    ("id IN (SELECT id FROM customer)", "other rows"), ("random()", "deterministic"),
    ("regoin", "regoin"), ("rep); DROP TABLE line; --", "expression")])
def test_an_expression_that_is_not_a_function_of_its_row_is_refused(database, expression, reason):
    message = database(CRM).init_refusal(
        f'others: all\ntables: {{customer: {{territory: [{{expression: "{expression}"}}]}}}}')
    assert "hq.yaml:2: " in message and reason in message


def test_a_date_function_of_the_rows_own_values_is_accepted(server):
    hq = server("""CREATE TABLE t (id INTEGER PRIMARY KEY, at);
                   INSERT INTO t VALUES (1, '2020-05-05'), (2, '2021-05-05')""",
                "tables: {t: {territory: [{expression: \"strftime('%Y', at)\"}]}}")
    assert hq.clone("laptop", "2021").ids("t") == [2]


def test_an_empty_config_does_not_wipe_out_the_territories(office, north):
    office.init_refusal("")
    north.sync()
    assert_never_saw(north, *SOUTH_SECRETS)
