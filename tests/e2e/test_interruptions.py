"""`kill -9` and a full disk lose nothing and double nothing."""

import resource
import signal
import time

import pytest

from schemas import CRM, counting, new_order
from support import assert_no_orphans, assert_same, converge, finish, run, start

MOMENTS = 12
SUMMED = "tables: {product: {merge: {stock: sum}}}"
JOURNALS = ["delete", "wal"]


def work(who, rows):
    """Sells one bolt and adds `rows` orders, each with a line that repeats its number."""
    return f"""BEGIN; UPDATE product SET stock = stock - 1 WHERE code = 'bolt';
        {counting(rows)} INSERT INTO orders (customer, note)
        SELECT 1, i || ' {who} ' || hex(randomblob(40)) FROM n;
        INSERT INTO line (orders, product, quantity)
        SELECT id, 'nut', CAST(note AS INTEGER) FROM orders WHERE note LIKE '% {who} %'; COMMIT"""


def assert_work_arrived_once(hq, laptop, times, rows):
    converge(hq, laptop)
    assert hq.value("SELECT stock FROM product WHERE code = 'bolt'") == 100 - times
    assert hq.count("orders") - 2 == hq.count("line") - 3 == times * rows
    assert hq.value("SELECT count(DISTINCT note) FROM line JOIN orders ON orders.id = orders"
                    " WHERE quantity = CAST(note AS INTEGER)") == times * rows
    assert hq.conflicts() == laptop.conflicts() == []
    assert hq.value("PRAGMA integrity_check") == laptop.value("PRAGMA integrity_check") == "ok"


def moments_of(*arguments):
    """Runs the command whole, and returns delays spread over the time that it took."""
    began = time.monotonic()
    run(*arguments)
    took_s = time.monotonic() - began
    return [took_s * n / MOMENTS for n in range(1, MOMENTS + 1)]


def kill_after(delay_s, *arguments):
    process = start(*arguments)
    time.sleep(delay_s)
    process.kill()
    assert finish(process, status=None).returncode in (0, -signal.SIGKILL)


def run_with_disk_of(size, *arguments):
    """Runs a command that can write no file beyond `size` bytes."""
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    result = run(*arguments, status=None, preexec_fn=limit)
    assert result.returncode == 0 or result.stderr.startswith("syncline: ")
    assert result.returncode in (0, 1)
    return result.returncode == 0


@pytest.mark.parametrize("journal", JOURNALS)
def test_a_sync_killed_at_any_moment_is_finished_by_the_next(server, journal):
    hq = server(f"PRAGMA journal_mode = {journal};" + CRM, SUMMED)
    laptop = hq.clone("laptop")
    hq.edit(work("hq", 300))
    laptop.edit(work("laptop", 300))
    saved = hq.backup(), laptop.backup()
    for delay_s in moments_of("sync", laptop):
        saved[0].copy_to(hq)
        saved[1].copy_to(laptop)
        kill_after(delay_s, "sync", laptop)
        assert_no_orphans(hq, laptop)
        assert {hq.count("orders"), laptop.count("orders")} <= {302, 602}
        laptop.edit(work("later", 300))
        assert_work_arrived_once(hq, laptop, times=3, rows=300)


def test_a_customer_and_its_orders_arrive_together_or_not_at_all(office, south):
    office.edit(work("office", 1000) + "; UPDATE customer SET rep = 'south' WHERE id = 1")
    saved = office.backup(), south.backup()
    for delay_s in moments_of("sync", south):
        saved[0].copy_to(office)
        saved[1].copy_to(south)
        kill_after(delay_s, "sync", south)
        assert [south.count(table) for table in ("customer", "orders", "line")] in (
            [1, 1, 1], [2, 1002, 1003])


def test_a_killed_clone_is_whole_or_can_be_made_again(server):
    hq = server(CRM + work("hq", 3000))
    for n, delay_s in enumerate(moments_of("clone", hq, hq.beside("timed"))):
        laptop = hq.beside(f"laptop{n}")
        kill_after(delay_s, "clone", hq, laptop, "--name", f"rep{n}")
        if not laptop.path.exists() or laptop.tables() == []:
            run("clone", hq, laptop, "--name", f"rep{n}")
        laptop.sync()
        assert_same(hq, laptop)


def test_a_killed_init_is_all_or_nothing(database):
    hq = database("".join(f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, v);" for n in range(40)))
    saved, before = hq.backup(), hq.schema()
    moments = moments_of("init", hq)
    after = hq.schema()
    for delay_s in moments:
        saved.copy_to(hq)
        kill_after(delay_s, "init", hq)
        assert hq.schema() in (before, after)


@pytest.mark.parametrize("journal", JOURNALS)
@pytest.mark.parametrize("fuller", ["server", "client"])
def test_a_full_disk_fails_the_sync_and_refuses_no_row(server, journal, fuller):
    hq = server(f"PRAGMA journal_mode = {journal};" + CRM, SUMMED)
    laptop = hq.clone("laptop")
    (hq if fuller == "server" else laptop).edit(
        "CREATE TABLE ballast AS SELECT zeroblob(300000)")
    hq.edit(work("hq", 1000))
    laptop.edit(work("laptop", 1000))
    size, failures = 4096, 0
    while not run_with_disk_of(size, "sync", laptop):
        assert_no_orphans(hq, laptop)
        size, failures = size + 90_000, failures + 1
        assert size < 10_000_000
    assert failures > 0
    hq.edit("DROP TABLE IF EXISTS ballast")
    assert_work_arrived_once(hq, laptop, times=2, rows=1000)


def test_a_clone_that_runs_out_of_disk_leaves_nothing_behind(server):
    hq = server(CRM + work("hq", 3000))
    laptop, size = hq.beside("laptop"), 4096
    while not run_with_disk_of(size, "clone", hq, laptop, "--name", "rep"):
        assert [path.name for path in hq.path.parent.iterdir() if "laptop" in path.name] == []
        size += 100_000
        assert size < 10_000_000
    assert size > 4096
    laptop.edit(new_order(1, "works", 1))
    converge(hq, laptop)
