"""Chinook and Northwind, read from ../shared/data when it is there."""

import gzip

import pytest

from support import CHECKOUT, assert_same, converge, settle

DATA = CHECKOUT.parent / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")

CHINOOK = "chinook/Chinook_Sqlite_AutoIncrementPKs.sql.gz"
NORTHWIND = "northwind-sqlite/northwind.sql.gz"


def script(name):
    return gzip.decompress((DATA / name).read_bytes()).decode("utf-8-sig")


def new_invoice(customer, city):
    return f"""INSERT INTO Invoice (CustomerId, InvoiceDate, BillingCity, Total)
               VALUES ({customer}, '2026-01-01', '{city}', 1.98);
               INSERT INTO InvoiceLine (InvoiceId, TrackId, UnitPrice, Quantity)
               SELECT max(InvoiceId), {customer}, 0.99, 2 FROM Invoice;"""


def new_northwind_order(employee, product):
    return f"""INSERT INTO Orders (CustomerID, EmployeeID, ShipName)
               VALUES ('ALFKI', {employee}, 'for {product}');
               INSERT INTO [Order Details] (OrderID, ProductID)
               SELECT max(OrderID), {product} FROM Orders;"""


@pytest.mark.parametrize("name", [CHINOOK, "chinook/Chinook_Sqlite.sql.gz"])
def test_chinook_takes_edits_on_both_sides_and_ends_equal(server, name):
    hq = server(script(name))
    laptop = hq.clone("laptop")
    assert_same(hq, laptop)
    hq.edit(new_invoice(1, "hq") + """UPDATE Track SET UnitPrice = 1.29 WHERE GenreId = 1;
                                      UPDATE Employee SET ReportsTo = 1 WHERE ReportsTo = 6""")
    laptop.edit(new_invoice(2, "laptop") + """
        UPDATE Track SET Name = upper(Name); DELETE FROM PlaylistTrack WHERE PlaylistId = 1;
        DELETE FROM Playlist WHERE PlaylistId = 1""")
    converge(hq, laptop)
    assert hq.rows("SELECT BillingCity, TrackId FROM Invoice JOIN InvoiceLine USING (InvoiceId)"
                   " WHERE InvoiceId > 412 ORDER BY 1") == [("hq", 1), ("laptop", 2)]
    assert hq.rows("SELECT DISTINCT Name = upper(Name), UnitPrice FROM Track WHERE GenreId = 1"
                   ) == [(1, 1.29)]
    assert hq.count("Playlist") == 17 and hq.conflicts() == []


def test_northwind_takes_edits_on_both_sides_and_ends_equal(server):
    hq = server(script(NORTHWIND), "tables: {Products: {merge: {UnitsInStock: sum}}}")
    laptop = hq.clone("laptop")
    assert_same(hq, laptop)
    stock = hq.value("SELECT sum(UnitsInStock) FROM Products")
    restock = "UPDATE Products SET UnitsInStock = UnitsInStock + 1;"
    hq.edit(new_northwind_order(1, 11) + restock + "UPDATE Employees SET Extension = '0'")
    laptop.edit(new_northwind_order(2, 22) + restock + """
        UPDATE Employees SET Photo = x'00ff' WHERE EmployeeID = 1;
        DELETE FROM [Order Details] WHERE OrderID = 10248; DELETE FROM Orders WHERE OrderID = 10248
        """)
    converge(hq, laptop)
    assert hq.rows("SELECT ShipName, ProductID FROM Orders JOIN [Order Details] USING (OrderID)"
                   " WHERE OrderID > 11077 ORDER BY 1") == [("for 11", 11), ("for 22", 22)]
    assert hq.value("SELECT sum(UnitsInStock) FROM Products") == stock + 2 * 77
    assert hq.conflicts() == []


def test_chinook_is_divided_and_realigned_by_support_rep(server):
    hq = server(script(CHINOOK), "others: all\ntables: {Customer: {territory: SupportRepId}}")
    reps = {rep: hq.clone(f"rep{rep}", rep) for rep in (3, 4, 5)}

    def assert_divided():
        for rep, client in reps.items():
            held = f"CustomerId IN (SELECT CustomerId FROM Customer WHERE SupportRepId = {rep})"
            assert_same(hq, client, where={
                "Customer": held, "Invoice": held,
                "InvoiceLine": f"InvoiceId IN (SELECT InvoiceId FROM Invoice WHERE {held})"})

    assert_divided()
    hq.edit("UPDATE Customer SET SupportRepId = 4 WHERE Country = 'Brazil'")
    reps[3].edit(new_invoice(1, "offline"))
    reps[5].edit(new_invoice(2, "handed over")
                 + "UPDATE Customer SET SupportRepId = 3 WHERE CustomerId = 2")
    settle(*reps.values())
    assert_divided()
    added = "SELECT BillingCity FROM Invoice WHERE InvoiceId > 412"
    assert [client.column(added) for client in reps.values()] == [["handed over"], ["offline"], []]
    assert hq.conflicts() == []


def test_northwind_is_divided_and_realigned_by_employee(server):
    hq = server(script(NORTHWIND), "others: all\ntables: {Orders: {territory: EmployeeID}}")
    clients = {"1": hq.clone("one", 1), "2, 3": hq.clone("two", 2, 3)}

    def assert_divided():
        for employees, client in clients.items():
            held = f"OrderID IN (SELECT OrderID FROM Orders WHERE EmployeeID IN ({employees}))"
            assert_same(hq, client, where={"Orders": held, "Order Details": held})

    assert_divided()
    hq.edit("UPDATE Orders SET EmployeeID = EmployeeID % 9 + 1 WHERE ShipCountry = 'Germany'")
    clients["1"].edit(new_northwind_order(1, 11) + "UPDATE Orders SET Freight = 0")
    clients["2, 3"].edit(new_northwind_order(3, 22))
    settle(*clients.values())
    assert_divided()
    assert hq.count("Orders") == 832 and hq.conflicts() == []
    assert clients["2, 3"].column("SELECT DISTINCT Freight FROM Orders"
                                  " WHERE EmployeeID = 2 AND ShipCountry = 'Germany'") == [0]
