"""Lost replies, restored backups, copied clients and expired history."""

import time

from schemas import CRM, CRM_BY_REP, new_order, quantities
from support import converge, failure, lose_reply, settle, store_batch

SUMMED = "tables: {product: {merge: {stock: sum}}}"
SELL = "UPDATE product SET stock = stock - 1 WHERE code = 'bolt';"


def bolts(database):
    return database.value("SELECT stock FROM product WHERE code = 'bolt'")


def expire_history(server, other_client):
    """With `history: 1s`, leaves nothing of what the server has changed so far."""
    other_client.sync()
    time.sleep(2.1)
    server.edit("UPDATE product SET title = title || '!'")
    settle(other_client)


def test_a_batch_whose_reply_was_lost_is_applied_once(server):
    hq = server(CRM, SUMMED)
    laptop = hq.clone("laptop")
    hq.edit(new_order(2, "hq", 1) + "UPDATE customer SET phone = 'hq' WHERE id = 1")
    laptop.edit(SELL + new_order(1, "once", 9) + "UPDATE customer SET phone = '0' WHERE id = 1")
    lose_reply(hq, laptop)
    converge(hq, laptop)
    assert bolts(hq) == 99 and quantities(hq, "once") == [9]
    assert hq.conflict_kinds() == laptop.conflict_kinds() == [("customer", "column")]


def test_one_sync_sends_a_stored_batch_and_the_edits_made_since(hq, laptop):
    laptop.edit(new_order(1, "stored", 1))
    store_batch(hq, laptop)
    laptop.edit(new_order(1, "since", 2))
    assert laptop.sync()["pending"] == 0
    assert (quantities(hq, "stored"), quantities(hq, "since")) == ([1], [2])


def test_the_batch_of_a_restored_client_is_held_and_not_applied_twice(server):
    hq = server(CRM, SUMMED)
    laptop = hq.clone("laptop")
    laptop.edit(SELL)
    backup = laptop.backup()
    laptop.sync()
    backup.copy_to(laptop)
    laptop.edit(new_order(1, "after the restore"))
    converge(hq, laptop)
    assert bolts(hq) == 99
    assert hq.conflict_kinds() == laptop.conflict_kinds() == [
        ("orders", "replayed"), ("product", "replayed")]
    laptop.edit(SELL)
    converge(hq, laptop)
    assert bolts(hq) == 98


def test_a_client_restored_from_many_syncs_ago_catches_up(hq, laptop):
    backup = laptop.backup()
    for n in range(3):
        laptop.edit(new_order(1, f"order {n}", 1))
        laptop.sync()
    backup.copy_to(laptop)
    converge(hq, laptop)
    laptop.edit(new_order(1, "after the restore", 9))
    converge(hq, laptop)
    assert hq.count("orders") == 6 and hq.conflicts() == []


def test_two_copies_of_one_client_lose_no_edit(hq, laptop):
    twin = laptop.copy_to(laptop.beside("twin"))
    notes = set()
    for n in range(3):
        for client in (laptop, twin):
            notes.add(note := f"{client.path.stem} {n}")
            client.edit(new_order(1, note))
            client.sync()
    converge(hq, laptop, twin)
    kept = hq.column("SELECT note FROM orders WHERE id > 2")
    assert sorted(kept + [conflict["lost"]["note"] for conflict in hq.conflicts()]) == sorted(notes)


def test_a_restored_server_is_noticed_and_overwrites_nothing_that_it_forgot(hq, laptop, tablet):
    backup = hq.backup()
    laptop.edit(new_order(1, "forgotten", 9))
    level = laptop.sync()["level"]
    backup.copy_to(hq)
    while tablet.sync()["level"] <= level:
        hq.edit("UPDATE product SET stock = stock + 1")
    laptop.edit("UPDATE customer SET city = 'pending' WHERE id = 2")
    before = hq.contents(), laptop.contents()
    assert "restored" in failure("sync", laptop)
    assert (hq.contents(), laptop.contents()) == before
    assert laptop.status()["pending"] == 1


def test_a_client_behind_expired_history_catches_up_with_its_edits(server):
    office = server(CRM, "history: 1s" + CRM_BY_REP)
    north, south = office.clone("north", "north"), office.clone("south", "south")
    north.edit("""ALTER TABLE orders ADD COLUMN memo; UPDATE orders SET memo = 'kept';
                  UPDATE customer SET phone = 'offline'""")
    office.edit("""UPDATE customer SET rep = 'south' WHERE id = 2; DELETE FROM line WHERE id = 1;
                   UPDATE customer SET city = 'Moss' WHERE id = 1""")
    expire_history(office, south)
    settle(north)
    assert north.rows("SELECT id, phone, city FROM customer") == [(1, "offline", "Moss")]
    assert north.ids("line") == [2] and north.column("SELECT memo FROM orders") == ["kept"]
    # Nothing shows any longer that the north held the customer who moved.
    assert office.value("SELECT phone FROM customer WHERE id = 2") == "222"
    conflict = north.conflict()
    assert (conflict["key"], conflict["lost"]["phone"]) == ({"id": 2}, "offline")


def test_history_that_every_client_has_passed_takes_no_space(server):
    hq = server("CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, NULL)")
    laptop = hq.clone("laptop")
    for _ in range(12):
        laptop.edit("UPDATE t SET v = randomblob(200000)")
        laptop.sync()
    for database in (hq, laptop):
        database.edit("VACUUM")
        assert database.path.stat().st_size < 1_000_000
