"""No result depends on a clock."""

import shutil

import pytest

from schemas import CRM, new_order, quantities
from support import RELEASE_BINARY, assert_same, run


def sync_in(year, client):
    run(f"{year}-06-01 12:00:00", RELEASE_BINARY, "sync", client, binary="faketime")


@pytest.mark.skipif(shutil.which("faketime") is None, reason="needs faketime")
@pytest.mark.usefixtures("release_build")
@pytest.mark.parametrize("years", [(1971, 2090), (2090, 1971)])
def test_wrong_clocks_change_neither_the_winner_nor_the_rows(server, years):
    hq = server(CRM, "tables: {product: {merge: {stock: sum}}}")
    clients = hq.clone("early"), hq.clone("late")
    for n, client in enumerate(clients, 1):
        client.edit(new_order(1, client.path.stem, n) + f"""
            UPDATE product SET stock = stock - {n};
            UPDATE customer SET phone = '{client.path.stem}' WHERE id = 1""")
    for year, client in [*zip(years, clients)] * 2:
        sync_in(year, client)
    assert_same(hq, *clients)
    assert hq.value("SELECT phone FROM customer WHERE id = 1") == "early"
    assert hq.value("SELECT stock FROM product WHERE code = 'bolt'") == 97
    assert (quantities(hq, "early"), quantities(hq, "late")) == ([1], [2])
    assert hq.conflict()["lost"] == {"phone": "late"}
