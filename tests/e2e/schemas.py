"""The small CRM that most tests share."""

CRM = """
CREATE TABLE product (
    code TEXT PRIMARY KEY NOT NULL, title TEXT NOT NULL, stock INTEGER NOT NULL DEFAULT 0);
CREATE TABLE customer (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, rep TEXT, phone TEXT, city TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer INTEGER NOT NULL REFERENCES customer, note TEXT);
CREATE TABLE line (
    id INTEGER PRIMARY KEY,
    orders INTEGER NOT NULL REFERENCES orders ON DELETE CASCADE,
    product TEXT NOT NULL REFERENCES product ON UPDATE CASCADE,
    quantity INTEGER NOT NULL CHECK (quantity > 0));
CREATE INDEX orders_customer ON orders (customer);
CREATE INDEX line_orders ON line (orders);

INSERT INTO product VALUES ('bolt', 'Bolt', 100), ('nut', 'Nut', 50);
INSERT INTO customer VALUES
    (1, 'Acme', 'north', '111', 'Oslo'),
    (2, 'Borealis', 'north', '222', 'Bergen'),
    (3, 'Cactus Holdings', 'south', '333', 'Seville');
INSERT INTO orders VALUES (1, 1, 'first'), (2, 3, 'prickly pears');
INSERT INTO line VALUES (1, 1, 'bolt', 5), (2, 1, 'nut', 6), (3, 2, 'bolt', 7);
"""

CRM_BY_REP = """
tables:
  customer: {territory: rep}
  product: {territory: all}
"""

# Text that only the south's rows hold.
SOUTH_SECRETS = ("Cactus Holdings", "Seville", "prickly pears")


def new_order(customer, note, *quantities):
    """SQL that adds an order and its lines, leaving their keys to the engine."""
    lines = "".join(
        "INSERT INTO line (orders, product, quantity)"
        f" SELECT max(id), 'bolt', {quantity} FROM orders;"
        for quantity in quantities)
    return f"INSERT INTO orders (customer, note) VALUES ({customer}, '{note}'); {lines}"


def quantities(database, note):
    """The quantities on the lines of the order with this note."""
    return database.column(
        "SELECT quantity FROM line JOIN orders ON orders.id = line.orders"
        " WHERE note = ? ORDER BY quantity", note)


def counting(count):
    """A WITH clause that defines n(i) as 1 to `count`."""
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
