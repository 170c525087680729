"""A client changes only what it holds, whatever its own file claims."""

import pytest

from schemas import CRM, CRM_BY_REP, SOUTH_SECRETS, new_order
from support import assert_never_saw, assert_no_orphans, run, settle

# The south's rows as a user of the north's laptop could make them up.
GUESSED = """INSERT INTO customer VALUES (3, 'guess', 'north', '333', 'guess');
             INSERT INTO orders VALUES (2, 3, 'guess'); INSERT INTO line VALUES (3, 2, 'bolt', 7)"""
TEAMS = CRM + """CREATE TABLE team (id INTEGER PRIMARY KEY, customer REFERENCES customer, member);
                 INSERT INTO team VALUES (1, 1, 'north')"""
BY_REP_OR_TEAM = """
others: all
tables:
  customer: {territory: [{column: rep}, {through: team.member}]}
  team: {%s}
"""


def forge_state(client, path, json):
    """Rewrites what the client's file says about itself."""
    assert client.rows("""UPDATE syncline_state SET value = json_set(value, ?1, json(?2))
                          WHERE name = 'state' AND json_type(value, ?1) IS NOT NULL
                          RETURNING 1""", path, json) == [(1,)]


def assert_refused(office, client):
    """Syncs, and checks that the server is unchanged and both logs say so."""
    expected = office.contents()
    settle(client)
    assert office.contents() == expected
    assert client.conflicts() != [] and office.conflict_kinds() == client.conflict_kinds()
    assert_never_saw(client, *SOUTH_SECRETS)


@pytest.mark.parametrize("edit", [
    "INSERT INTO customer (name, rep) VALUES ('Delta', 'south')",
    "INSERT INTO customer (name, rep) VALUES ('Delta', NULL)",
    "INSERT INTO orders (customer) VALUES (3)",
    "INSERT INTO line (orders, product, quantity) VALUES (2, 'nut', 1)",
    "UPDATE orders SET customer = 3",
], ids=["insert-into", "insert-into-none", "attach", "attach-deeper", "reparent"])
def test_a_client_cannot_write_into_another_territory(office, north, edit):
    before = north.contents()
    north.edit(edit, foreign_keys=False)
    assert_refused(office, north)
    assert north.conflict()["kind"] == "forbidden" and north.contents() == before


@pytest.mark.parametrize("policy", ["server", "client"])
@pytest.mark.parametrize("edit", [
    "INSERT INTO customer VALUES (3, 'Mine', 'north', NULL, NULL);" + new_order(3, "mine", 1),
    "UPDATE customer SET id = 3 WHERE id = 2",
    "INSERT INTO orders VALUES (2, 1, 'mine')"], ids=["insert", "rekey", "child"])
def test_writing_another_territorys_key_takes_nothing_over(server, policy, edit):
    office = server(CRM + "DELETE FROM line WHERE id = 3;", f"conflict: {policy}" + CRM_BY_REP)
    north = office.clone("north", "north")
    north.edit(edit)
    assert_refused(office, north)
    assert_no_orphans(north)


@pytest.mark.parametrize("policy", ["server", "client"])
@pytest.mark.parametrize("edit", [
    "UPDATE customer SET phone = 'changed' WHERE id = 3",
    "UPDATE line SET orders = 1 WHERE id = 3",
    "DELETE FROM line WHERE id = 3",
    "UPDATE line SET id = 9 WHERE id = 3",
    new_order(3, "attached", 1),
], ids=["change", "steal", "delete", "rekey", "attach"])
def test_forged_before_images_give_no_hold_on_a_row(server, policy, edit):
    office = server(CRM, f"conflict: {policy}" + CRM_BY_REP)
    north = office.clone("north", "north")
    north.edit_uncaptured(GUESSED)
    north.edit(edit)
    assert_refused(office, north)
    assert "forbidden" in dict(north.conflict_kinds()).values()


def test_a_row_that_left_before_the_last_sync_is_no_longer_held(office, north):
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 2")
    north.sync()
    north.edit_uncaptured("INSERT INTO customer VALUES (2, 'Borealis', 'north', '222', 'Bergen')")
    north.edit("UPDATE customer SET phone = 'changed' WHERE id = 2")
    assert_refused(office, north)


def test_a_row_that_only_passed_through_between_syncs_was_never_held(office, north, south):
    for rep in ("north", "south"):
        office.edit(f"UPDATE customer SET rep = '{rep}' WHERE id = 3")
        south.sync()
    north.edit_uncaptured(GUESSED)
    north.edit("UPDATE customer SET phone = 'changed' WHERE id = 3")
    assert_refused(office, north)


def test_a_withdrawn_territory_is_closed_after_the_next_sync(office):
    laptop = office.clone("laptop", "north", "south")
    office.grant("laptop", "south")
    laptop.sync()
    laptop.edit("INSERT INTO customer (name, rep) VALUES ('Delta', 'north')")
    settle(laptop)
    assert office.count("customer") == 3
    assert laptop.conflict_kinds() == [("customer", "forbidden")]


@pytest.mark.parametrize("link_rule", ["follows: customer", "territory: member", "territory: all"])
@pytest.mark.parametrize("edit", [
    "INSERT INTO team (customer, member) VALUES (3, 'north')", "UPDATE team SET customer = 3",
    "INSERT INTO customer VALUES (3, 'Mine', 'north', NULL, NULL);"
    "INSERT INTO team (customer, member) VALUES (3, 'north')",
], ids=["new-link", "repointed-link", "with-a-false-parent"])
def test_a_client_cannot_grant_itself_rows_through_a_link_table(server, link_rule, edit):
    office = server(TEAMS, BY_REP_OR_TEAM % link_rule)
    north = office.clone("north", "north")
    north.edit(edit, foreign_keys=False)
    assert_refused(office, north)


def test_a_client_cannot_rewrite_a_shared_link_row_to_name_itself(server):
    office = server(TEAMS + ", (2, 3, 'south')", BY_REP_OR_TEAM % "territory: all")
    north = office.clone("north", "north")
    north.edit("UPDATE team SET member = 'north' WHERE id = 2")
    assert_refused(office, north)


def test_a_link_to_a_key_that_does_not_exist_yet_is_refused(server):
    office = server(TEAMS, BY_REP_OR_TEAM % "territory: member")
    north = office.clone("north", "north")
    north.edit("INSERT INTO team (customer, member) VALUES (4, 'north')", foreign_keys=False)
    assert_refused(office, north)


@pytest.mark.parametrize("edit", ["DELETE FROM product WHERE code = 'spine'",
                                  "UPDATE orders SET note = 'loud' WHERE id = 1"])
def test_a_refusal_caused_by_another_territory_does_not_quote_it(server, edit):
    office = server(CRM + """
        INSERT INTO product VALUES ('spine', 'Spine', 1);
        INSERT INTO line VALUES (4, 2, 'spine', 1);
        CREATE TRIGGER vet BEFORE UPDATE ON orders BEGIN
            SELECT json_extract('{}', (SELECT name FROM customer WHERE id = 3)); END""", CRM_BY_REP)
    north = office.clone("north", "north")
    north.edit(edit)
    assert_refused(office, north)


def test_an_overwritten_value_is_told_only_to_its_writer(server):
    office = server(CRM, "conflict: client" + CRM_BY_REP)
    north, south = office.clone("north", "north"), office.clone("south", "south")
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 1")
    south.sync()
    south.edit("UPDATE customer SET phone = 'unlisted number' WHERE id = 1")
    north.edit("UPDATE customer SET phone = 'mine' WHERE id = 1")
    settle(south, north)
    assert south.conflict()["lost"] == {"phone": "unlisted number"}
    assert_never_saw(north, "unlisted number")


def test_an_old_copy_of_a_client_regains_no_hold_on_rows_that_left(office, north):
    old = north.backup()
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 2")
    north.sync()
    old.copy_to(north)
    north.edit("UPDATE customer SET phone = 'changed' WHERE id = 2")
    assert_refused(office, north)
    assert north.ids("customer") == [1]
    run("conflicts", "retry", north, "--all", status=None)
    north.sync()
    assert office.value("SELECT phone FROM customer WHERE id = 2") == "222"


@pytest.mark.parametrize("path, json", [
    ("$.ticket.level", "0"), ("$.ticket.level", "999"), ("$.ticket.serial", "1"),
    ("$.ticket.territories", "true"), ("$.ticket.territories", '["north", "south"]'),
    ("$.name", '"south"')])
def test_a_forged_level_or_grant_neither_reads_nor_writes_another_territory(
        office, north, south, path, json):
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 2")
    north.sync()
    office.edit("UPDATE customer SET city = 'New secret' WHERE id > 1")
    expected = office.contents()
    forge_state(north, path, json)
    north.edit_uncaptured(GUESSED + "; INSERT INTO customer VALUES (2, 'B', 'north', '222', '')")
    north.edit("UPDATE customer SET phone = 'changed' WHERE id > 1")
    told = run("sync", north, status=None)
    assert office.contents() == expected
    assert told.returncode == 1 or len(north.conflicts()) >= 2
    assert_never_saw(north, "New secret", *SOUTH_SECRETS)
    assert south.sync()["conflicts"] == 0


def test_a_read_only_client_cannot_declare_itself_writable(office):
    kiosk = office.clone("kiosk", "north", options=["--read-only"])
    forge_state(kiosk, "$.read_only", "0")
    kiosk.edit("UPDATE customer SET phone = 'changed'")
    assert_refused(office, kiosk)


def test_deleting_a_shared_row_cannot_cascade_into_another_territory(server):
    office = server(CRM + """
        CREATE TABLE wish (id INTEGER PRIMARY KEY, customer REFERENCES customer,
                           product REFERENCES product ON DELETE CASCADE);
        INSERT INTO product VALUES ('spine', 'Spine', 1); INSERT INTO wish VALUES (1, 3, 'spine')
        """, CRM_BY_REP)
    north = office.clone("north", "north")
    north.edit("DELETE FROM product WHERE code = 'spine'")
    assert_refused(office, north)


def test_a_link_row_outside_the_clients_territory_cannot_be_removed_by_rekeying(server):
    office = server(TEAMS + ", (2, 3, 'south')", BY_REP_OR_TEAM % "territory: member")
    north = office.clone("north", "north")
    north.edit("UPDATE OR REPLACE team SET id = 2")
    assert_refused(office, north)
