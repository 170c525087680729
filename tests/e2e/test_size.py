"""Large values, wide tables, many tables, and inputs on which quadratic work would time out."""

import hashlib
import pathlib
import time

import pytest

from schemas import counting
from support import RELEASE_BINARY, assert_same, converge, finish, report, run, settle, start

ROWS = 5000
CHAIN = """CREATE TABLE node (id INTEGER PRIMARY KEY, next INTEGER REFERENCES node, area TEXT);
           CREATE INDEX node_next ON node (next);"""


def add_chain(last):
    """Rows that each refer to the one after, so that key order is the worst order."""
    return (f"{counting(ROWS)} INSERT INTO node (next, area)"
            f" SELECT iif(i < {ROWS}, i + 1, {last}), iif(i < {ROWS}, NULL, 'north') FROM n")


def digest(database):
    return [hashlib.sha256(blob).digest() for blob in database.column("SELECT v FROM t")]


def test_blobs_of_100_mb_travel_both_ways(server):
    hq = server("""CREATE TABLE t (id INTEGER PRIMARY KEY, v BLOB);
                   INSERT INTO t VALUES (1, randomblob(100000000))""")
    laptop = hq.beside("laptop")
    run("clone", hq, laptop, binary=RELEASE_BINARY)
    assert digest(laptop) == digest(hq)
    laptop.edit("UPDATE t SET v = randomblob(100000000)")
    expected = digest(laptop)
    run("sync", laptop, binary=RELEASE_BINARY)
    assert digest(hq) == digest(laptop) == expected
    for database in (hq, laptop):
        database.path.unlink()


@pytest.mark.parametrize("width", [1000, 2000])
def test_a_very_wide_table_merges_by_column(server, width):
    columns = [f"c{n}" for n in range(1, width)]
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, {', '.join(columns)});
                    INSERT INTO t (id) VALUES (1), (2)""")
    laptop = hq.clone("laptop")
    for database, own in ((hq, columns[::2]), (laptop, columns[1::2])):
        database.edit(f"""UPDATE t SET {', '.join(f"{name} = '{name}'" for name in own)};
                          {counting(50)} INSERT INTO t (c1) SELECT i FROM n""")
    converge(hq, laptop)
    assert hq.rows("SELECT * FROM t WHERE id = 1") == [(1, *columns)] and hq.count("t") == 102


def test_500_tables_that_follow_each_other(server):
    hq = server("BEGIN; CREATE TABLE t0 (id INTEGER PRIMARY KEY, v);" + "".join(
        f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, v REFERENCES t{n - 1});"
        for n in range(1, 500)) + "COMMIT")
    laptop = hq.clone("laptop")
    for database in (hq, laptop):
        database.edit("".join(f"INSERT INTO t{n} (v) VALUES (1);" for n in range(500)))
    assert laptop.sync()["renumbered"] == 500
    assert_same(hq, laptop)
    assert hq.rows("SELECT * FROM t499") == [(1, 1), (2, 2)]


def test_a_deep_chain_is_renumbered_and_deleted(server):
    hq = server(CHAIN)
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO node DEFAULT VALUES")
    laptop.edit(add_chain("NULL"))
    converge(hq, laptop)
    assert hq.value("SELECT count(*) FROM node WHERE next = id + 1") == ROWS - 1
    laptop.edit("DELETE FROM node")
    converge(hq, laptop)
    assert hq.count("node") == 0


def test_a_deep_chain_is_held_when_its_end_is_refused(server):
    hq = server(CHAIN + "INSERT INTO node (id) VALUES (0)")
    laptop = hq.clone("laptop")
    hq.edit("DELETE FROM node")
    laptop.edit(add_chain(0))
    assert laptop.sync()["conflicts"] == ROWS
    assert hq.count("node") == laptop.count("node") == 0


def test_a_deep_chain_stays_when_one_unseen_child_needs_it(server):
    hq = server(CHAIN + add_chain("NULL"))
    laptop = hq.clone("laptop")
    hq.edit("INSERT INTO node (next) VALUES (1)")
    laptop.edit("DELETE FROM node")
    assert laptop.sync()["conflicts"] == ROWS
    assert laptop.count("node") == ROWS + 1


def test_a_deep_chain_is_uploaded_and_realigned_under_territory_rules(server):
    hq = server(CHAIN, "tables: {node: {territory: area, follows: node}}")
    north, south = hq.clone("north", "north"), hq.clone("south", "south")
    north.edit(add_chain("NULL"))
    assert north.sync()["conflicts"] == 0
    hq.edit("UPDATE node SET area = 'south' WHERE area = 'north'")
    settle(north, south)
    assert (north.count("node"), south.count("node")) == (0, ROWS)


def test_every_row_of_a_large_batch_is_refused(server):
    hq = server("CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE)")
    laptop = hq.clone("laptop")
    for database in (hq, laptop):
        database.edit(f"{counting(ROWS)} INSERT INTO t (v) SELECT i FROM n")
    assert laptop.sync()["conflicts"] == ROWS
    assert_same(hq, laptop)
    assert report("conflicts", "discard", laptop, "--all") == {"resolved": ROWS}


@pytest.mark.parametrize("column", ["place", "id"])
@pytest.mark.parametrize("target", ["1 - {0}", "-1 - {0}", f"-{{0}} % {ROWS} + 1"],
                         ids=["up", "down", "rotated"])
def test_a_long_run_of_unique_values_shifts_by_one(server, column, target):
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, place INTEGER NOT NULL UNIQUE);
                    {counting(ROWS)} INSERT INTO t SELECT i, i FROM n""")
    laptop, tablet = hq.clone("laptop"), hq.clone("tablet")
    laptop.edit(f"UPDATE t SET {column} = -{column};"
                f"UPDATE t SET {column} = {target.format(column)}")
    expected = laptop.contents()
    assert laptop.sync()["conflicts"] == 0
    tablet.sync()
    assert hq.contents() == tablet.contents() == expected


def test_10000_territories(server):
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, area INTEGER);
                    {counting(10_000)} INSERT INTO t SELECT i, i FROM n""",
                "tables: {t: {territory: area}}")
    one, many = hq.clone("one", "7"), hq.clone("many", *range(1, 2001))
    hq.edit("UPDATE t SET area = area + 1")
    assert one.sync()["bytes_received"] < 1000
    many.sync()
    assert one.ids("t") == [6] and many.ids("t") == list(range(1, 2000))


def peak_private_mib(*arguments):
    process = start(*arguments, binary=RELEASE_BINARY)
    status, peak_kib = pathlib.Path(f"/proc/{process.pid}/status"), 0
    while process.poll() is None:
        for line in status.read_text().splitlines():
            if line.startswith("RssAnon:"):
                peak_kib = max(peak_kib, int(line.split()[1]))
        time.sleep(0.005)
    finish(process)
    return peak_kib / 1024


@pytest.mark.skipif(not pathlib.Path("/proc/self/status").exists(), reason="needs /proc")
@pytest.mark.usefixtures("release_build")
def test_data_larger_than_memory_streams_through_64_mib(server):
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, v);
                    {counting(240_000)} INSERT INTO t SELECT i, randomblob(300) FROM n""")
    laptop = hq.beside("laptop")
    assert peak_private_mib("clone", hq, laptop) < 64
    hq.edit("UPDATE t SET v = randomblob(300) WHERE id % 2")
    laptop.edit("UPDATE t SET v = randomblob(300) WHERE NOT id % 2")
    assert peak_private_mib("sync", laptop) < 64
    assert digest(laptop) == digest(hq)
    for database in (hq, laptop):
        database.path.unlink()
