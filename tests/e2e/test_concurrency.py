"""Syncs that overlap each other and the application."""

import concurrent.futures
import threading

import pytest

from schemas import CRM, new_order, quantities
from support import awaiting_commit, converge, finish, start

SUMMED = "tables: {product: {merge: {stock: sum}}}"


def sale(note, quantity):
    return (f"BEGIN IMMEDIATE; {new_order(1, note, quantity)}"
            "UPDATE product SET stock = stock - 1 WHERE code = 'bolt'; COMMIT")


def assert_sold_once(hq, sales):
    assert sorted(hq.rows("SELECT note, quantity FROM orders LEFT JOIN line ON orders.id = orders"
                          " WHERE orders.id > 2")) == sorted(sales)
    assert hq.value("SELECT stock FROM product WHERE code = 'bolt'") == 100 - len(sales)
    assert hq.conflicts() == []


@pytest.fixture(params=["delete", "wal"])
def shop(server, request):
    return server(f"PRAGMA journal_mode = {request.param};" + CRM, SUMMED)


def test_two_syncs_of_one_client_at_once_apply_each_edit_once(shop):
    laptop, sales = shop.clone("laptop"), []
    for n in range(1, 7):
        for database in (shop, laptop):
            sales.append((f"{database.path.stem} {n}", n))
            database.edit(sale(*sales[-1]))
        for process in [start("sync", laptop) for _ in range(3)]:
            finish(process)
    converge(shop, laptop)
    assert_sold_once(shop, sales)


def test_many_clients_clone_and_sync_at_once(shop):
    clients = [shop.beside(f"till{n}") for n in range(5)]
    for process in [start("clone", shop, client) for client in clients]:
        finish(process)
    sales = [(client.path.stem, n + 1) for n, client in enumerate(clients)]
    for client, sold in zip(clients, sales):
        client.edit(sale(*sold))
    for process in [start("sync", client) for client in clients]:
        finish(process)
    converge(shop, *clients)
    assert_sold_once(shop, sales)


def test_applications_write_on_every_tier_while_syncs_run(shop):
    branch = shop.clone("branch")
    branch.init()
    till = branch.clone("till")
    stop = threading.Event()

    def keep_selling(database):
        sales = []
        while not stop.wait(0.01):
            sales.append((f"{database.path.stem} {len(sales)}", len(sales) + 1))
            database.edit(sale(*sales[-1]))
        return sales

    with concurrent.futures.ThreadPoolExecutor() as pool:
        sellers = [pool.submit(keep_selling, database) for database in (shop, branch, till)]
        try:
            for _ in range(8):
                for process in [start("sync", till), start("sync", branch)]:
                    finish(process)
        finally:
            stop.set()
    till.sync()
    converge(shop, branch, till)
    assert_sold_once(shop, [sold for seller in sellers for sold in seller.result()])


def test_the_application_can_write_while_a_sync_waits_for_the_server(shop):
    laptop = shop.clone("laptop")
    laptop.edit(new_order(1, "before", 1))
    with shop.connect() as busy:
        busy.executescript("BEGIN IMMEDIATE;" + new_order(2, "committed late", 3))
        with awaiting_commit(laptop):
            process = start("sync", laptop)
        laptop.edit(new_order(1, "during", 2))
        assert process.poll() is None
        busy.execute("COMMIT")
    finish(process)
    converge(shop, laptop)
    assert [quantities(shop, note) for note in ("before", "during", "committed late")] == [
        [1], [2], [3]]


def test_a_connection_that_stays_open_across_syncs_is_still_captured(shop):
    laptop = shop.clone("laptop")
    with laptop.connect() as application:
        for phone in ("first", "second"):
            application.execute("UPDATE customer SET phone = ?", (phone,))
            shop.edit(f"UPDATE customer SET city = '{phone}'")
            laptop.sync()
            assert application.execute("SELECT DISTINCT city FROM customer").fetchall() == [
                (phone,)]
            assert shop.column("SELECT DISTINCT phone FROM customer") == [phone]
