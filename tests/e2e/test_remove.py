"""`remove` takes out what Syncline added and nothing else."""

from schemas import CRM
from support import converge, failure, is_synclines, report, run, store_batch


def test_remove_leaves_a_server_as_it_was_before_init(database):
    hq = database(CRM + "CREATE TRIGGER stamp AFTER INSERT ON orders BEGIN SELECT 1; END")
    schema, contents = hq.schema(), hq.contents()
    hq.init()
    hq.clone("laptop")
    assert report("remove", hq) == {"role": "server"}
    assert (hq.schema(), hq.contents()) == (schema, contents)


def test_remove_leaves_a_client_its_rows_and_a_working_schema(hq, laptop):
    assert report("remove", laptop) == {"role": "client"}
    assert [name for _, name, _ in laptop.schema() if is_synclines(name)] == []
    assert laptop.contents() == hq.contents()
    laptop.edit("UPDATE customer SET phone = '0'; DELETE FROM line")
    run("sync", laptop, status=None)
    assert hq.count("line") == 3


def test_remove_refuses_to_drop_unsent_edits(hq, laptop):
    laptop.edit("UPDATE customer SET phone = '0'")
    assert "--force" in failure("remove", laptop)
    store_batch(hq, laptop)
    assert "--force" in failure("remove", laptop)
    converge(hq, laptop)
    assert hq.column("SELECT DISTINCT phone FROM customer") == ["0"]


def test_remove_refuses_to_drop_open_conflicts(hq, laptop):
    hq.edit("UPDATE customer SET phone = 'hq' WHERE id = 1")
    laptop.edit("UPDATE customer SET phone = 'laptop' WHERE id = 1")
    laptop.sync()
    for database in (laptop, hq):
        assert "conflict" in failure("remove", database)
        assert len(database.conflicts()) == 1


def test_a_forced_remove_keeps_the_edited_rows_and_needs_no_server(hq, laptop):
    laptop.edit("UPDATE customer SET phone = '0'")
    with hq.unreachable():
        run("remove", laptop, "--force")
    assert laptop.column("SELECT DISTINCT phone FROM customer") == ["0"]
    assert [name for _, name, _ in laptop.schema() if is_synclines(name)] == []


def test_a_server_made_anew_does_not_touch_an_old_clients_edits(hq, laptop):
    run("remove", hq)
    hq.init()
    laptop.edit("UPDATE customer SET phone = '0'")
    before = laptop.contents()
    failure("sync", laptop)
    assert laptop.contents() == before
    converge(hq, hq.clone("tablet"))
