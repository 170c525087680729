"""What `status`, `sync --json`, `itasynchlevel` and `--help` tell the user."""

import re

import pytest

from schemas import counting
from support import assert_idle, failure, lose_reply, run


def recorded_level(hq, name):
    return hq.value("SELECT level FROM itasynchlevel WHERE client = ?", name)


def test_sync_counts_the_rows_each_way(hq, laptop):
    laptop.edit("UPDATE customer SET phone = '0' WHERE id < 3")
    hq.edit("UPDATE line SET quantity = 1")
    outcome = laptop.sync()
    assert [outcome[key] for key in ("sent", "received", "conflicts", "pending")] == [2, 3, 0, 0]
    assert (outcome["renumbered"], outcome["evicted"]) == (0, 0)
    assert outcome["bytes_sent"] > 0 and outcome["bytes_received"] > 0
    assert outcome["level"] == laptop.status()["level"] == hq.status()["level"]


def test_a_clients_status_counts_rows_with_unsent_edits(hq, laptop):
    laptop.edit("""UPDATE customer SET phone = '0' WHERE id = 1;
                   UPDATE customer SET city = 'Narvik' WHERE id = 1;
                   DELETE FROM line WHERE id = 3""")
    status = laptop.status()
    assert (status["role"], status["name"], status["server"]) == ("client", "laptop", str(hq))
    assert (status["pending"], status["conflicts"], status["tables"]) == (2, 0, 4)


def test_edits_in_an_unanswered_batch_are_still_pending(hq, laptop):
    laptop.edit("UPDATE customer SET phone = '0'")
    lose_reply(hq, laptop)
    assert laptop.status()["pending"] == 3


def test_a_servers_status_counts_unpublished_rows_and_lists_clients(hq, laptop):
    hq.edit("UPDATE customer SET phone = '0'")
    status = hq.status()
    assert (status["role"], status["pending"]) == ("server", 3)
    assert [client["name"] for client in status["clients"]] == ["laptop"]


def test_reports_only_read(hq, laptop):
    laptop.edit("UPDATE customer SET phone = '0'")
    before = hq.bytes(), laptop.bytes()
    for database in (hq, laptop):
        assert run("status", database).stdout != ""
        run("conflicts", database)
    assert (hq.bytes(), laptop.bytes()) == before


def test_itasynchlevel_holds_each_clients_last_completed_level(hq, laptop, tablet):
    cloned_at = recorded_level(hq, "tablet")
    assert cloned_at == tablet.status()["level"]
    laptop.edit("UPDATE customer SET phone = '0'")
    level = laptop.sync()["level"]
    assert level > cloned_at
    assert (recorded_level(hq, "laptop"), recorded_level(hq, "tablet")) == (level, cloned_at)
    synced_at = hq.value("SELECT synced_at FROM itasynchlevel WHERE client = 'laptop'")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", synced_at)


def test_an_idle_sync_makes_no_new_level(laptop):
    assert laptop.sync()["level"] == laptop.sync()["level"]


def test_a_small_change_to_a_large_table_costs_few_bytes(server):
    hq = server(f"""CREATE TABLE t (id INTEGER PRIMARY KEY, v);
                    {counting(5000)} INSERT INTO t SELECT i, randomblob(100) FROM n""")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE t SET v = 1 WHERE id = 7")
    assert laptop.sync()["bytes_received"] < 2000
    assert_idle(laptop)


@pytest.mark.parametrize("command", ["init", "clone", "sync", "status", "conflicts", "client",
                                     "remove"])
def test_every_command_has_help(command):
    assert command in run("--help").stdout
    assert re.search(f"{command} .*DB", run(command, "--help").stdout)


def test_version_is_printed():
    assert re.search(r"\d+\.\d+\.\d+", run("--version").stdout)


@pytest.mark.parametrize("arguments", [["snyc", "a.db"], ["sync"], ["sync", "a.db", "b.db"],
                                       ["sync", "a.db", "--fast"], ["clone", "a.db"],
                                       ["conflicts", "retry", "a.db", "first"]], ids=" ".join)
def test_wrong_usage_exits_with_2(arguments, tmp_path):
    failure(*arguments, status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
