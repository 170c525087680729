"""Edits that an application makes after a batch has left and before its reply is written."""

from schemas import CRM, new_order, quantities
from support import converge, lose_reply, settle, store_batch


def test_a_later_edit_of_another_column_is_replayed_on_the_reply(hq, laptop):
    hq.edit("UPDATE customer SET city = 'hq' WHERE id = 1")
    laptop.edit("UPDATE customer SET phone = 'sent' WHERE id = 1")
    lose_reply(hq, laptop)
    laptop.edit("UPDATE customer SET phone = 'later', rep = 'later' WHERE id = 1")
    converge(hq, laptop)
    assert hq.rows("SELECT rep, phone, city FROM customer WHERE id = 1") == [
        ("later", "later", "hq")]
    assert hq.conflicts() == []


def test_a_later_edit_that_conflicts_is_settled_by_the_server(hq, laptop):
    hq.edit("UPDATE customer SET city = 'hq' WHERE id = 1; DELETE FROM customer WHERE id = 2")
    laptop.edit("UPDATE product SET stock = 1")
    lose_reply(hq, laptop)
    laptop.edit("UPDATE customer SET city = 'later' WHERE id < 3")
    converge(hq, laptop)
    assert hq.column("SELECT city FROM customer WHERE id < 3") == ["hq"]
    assert hq.conflict_kinds() == laptop.conflict_kinds() == [
        ("customer", "column"), ("customer", "deleted")]


def test_a_later_edit_wins_if_the_policy_says_so(server):
    hq = server(CRM, "conflict: client")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE customer SET city = 'hq' WHERE id = 1")
    laptop.edit("UPDATE product SET stock = 1")
    lose_reply(hq, laptop)
    laptop.edit("UPDATE customer SET city = 'later' WHERE id = 1")
    converge(hq, laptop)
    assert hq.value("SELECT city FROM customer WHERE id = 1") == "later"
    assert hq.conflict()["lost"] == {"city": "hq"}


def test_later_additions_to_a_sum_count_once(server):
    hq = server(CRM, "tables: {product: {merge: {stock: sum}}}")
    laptop = hq.clone("laptop")
    hq.edit("UPDATE product SET stock = stock + 1")
    laptop.edit("UPDATE product SET stock = stock + 2")
    lose_reply(hq, laptop)
    laptop.edit("UPDATE product SET stock = stock + 4")
    converge(hq, laptop)
    assert hq.column("SELECT stock FROM product ORDER BY code") == [107, 57]


def test_later_edits_and_inserts_follow_the_renumbering(hq, laptop):
    hq.edit(new_order(2, "hq 1", 1) + new_order(2, "hq 2", 2))
    laptop.edit(new_order(1, "sent", 10))
    lose_reply(hq, laptop)
    laptop.edit("""UPDATE orders SET note = 'reworded' WHERE id = 3;
                   INSERT INTO line (orders, product, quantity) VALUES (3, 'nut', 11);"""
                + new_order(1, "later 1", 20) + new_order(1, "later 2", 30))
    converge(hq, laptop)
    assert [quantities(hq, note) for note in ("hq 1", "hq 2", "reworded", "later 1", "later 2")
            ] == [[1], [2], [10, 11], [20], [30]]
    assert hq.conflicts() == []


def test_a_later_delete_of_a_renumbered_row_spares_the_row_with_its_old_key(hq, laptop):
    hq.edit(new_order(2, "hq", 1))
    laptop.edit(new_order(1, "sent", 10))
    lose_reply(hq, laptop)
    laptop.edit("DELETE FROM orders WHERE id = 3;" + new_order(1, "reused", 20))
    converge(hq, laptop)
    assert [quantities(hq, note) for note in ("hq", "sent", "reused")] == [[1], [], [20]]
    assert hq.conflicts() == []


def test_a_later_child_of_a_refused_row_is_logged_and_adopted_by_no_other(hq, laptop):
    hq.edit("DELETE FROM customer WHERE id = 2;" + new_order(1, "hq", 1))
    laptop.edit(new_order(2, "refused"))
    lose_reply(hq, laptop)
    laptop.edit("INSERT INTO line (orders, product, quantity) VALUES (3, 'nut', 99)")
    converge(hq, laptop)
    assert quantities(hq, "hq") == [1]
    assert [table for table, _ in laptop.conflict_kinds()] == ["line", "orders"]


def test_later_edits_that_break_keys_against_the_reply_are_parked_and_logged(hq, laptop):
    hq.edit("""DELETE FROM customer WHERE id = 2; UPDATE customer SET name = 'Delta' WHERE id = 3;
               INSERT INTO line VALUES (9, 2, 'nut', 1)""")
    laptop.edit("UPDATE product SET stock = 1")
    lose_reply(hq, laptop)
    laptop.edit(new_order(2, "orphan", 9) + """UPDATE customer SET name = 'Delta' WHERE id = 1;
                                               DELETE FROM orders WHERE id = 2""")
    converge(hq, laptop)
    assert hq.ids("orders") == [1, 2] and 9 in hq.ids("line")
    assert sorted((item["table"], item["operation"]) for item in hq.conflicts()) == [
        ("customer", "update"), ("line", "insert"), ("orders", "delete"), ("orders", "insert")]


def test_later_work_on_a_row_that_the_reply_evicts_reaches_the_new_owner(office, north, south):
    north.edit("UPDATE product SET stock = 1")
    store_batch(office, north)
    office.edit("UPDATE customer SET rep = 'south' WHERE id = 1")
    north.edit(new_order(1, "later", 9) + "UPDATE customer SET phone = 'later' WHERE id = 1")
    settle(north, south)
    assert north.ids("customer") == [2] and quantities(south, "later") == [9]
    assert south.value("SELECT phone FROM customer WHERE id = 1") == "later"
    assert office.conflicts() == []


def test_later_work_in_a_territory_that_the_reply_withdraws_is_applied(office, north):
    north.edit("UPDATE product SET stock = 1")
    store_batch(office, north)
    office.grant("north", "south")
    north.edit(new_order(1, "later", 9))
    settle(north)
    assert north.ids("customer") == [3] and quantities(office, "later") == [9]


def test_later_inserts_make_way_for_rows_that_enter_the_territory(office, north):
    north.edit("UPDATE product SET stock = 1")
    store_batch(office, north)
    north.edit(new_order(1, "later", 4))
    office.edit("UPDATE customer SET rep = 'north'")
    converge(office, north)
    assert (quantities(office, "later"), quantities(office, "prickly pears")) == ([4], [7])
