"""The YAML config: how it may be saved, and how its mistakes are reported."""

import codecs

import pytest

from schemas import CRM
from support import failure

CONFIG = """\
# Priorität
conflict: client
tables:
  product:
    direction: down
    merge: {stock: sum}
"""


def decisions(hq, config):
    return hq.init(config, "--dry-run")["tables"]


@pytest.mark.parametrize("saved", [
    codecs.BOM_UTF8 + CONFIG.encode(), CONFIG.replace("\n", "\r\n").encode(),
    codecs.BOM_UTF8 + CONFIG.replace("\n", "\r\n").encode(), CONFIG.encode("utf-16"),
    CONFIG.rstrip().encode(), CONFIG.replace("product", "PRODUCT").replace("stock", "Stock"),
], ids=["bom", "crlf", "bom-crlf", "utf-16", "no-last-newline", "other-case"])
def test_a_config_reads_the_same_however_it_was_saved(database, saved):
    hq = database(CRM)
    assert decisions(hq, saved) == decisions(hq, CONFIG) != decisions(hq, None)


@pytest.mark.parametrize("config", ["", "# nothing yet\n", "tables:\n", "tables:\n  product:\n"])
def test_an_empty_config_means_the_defaults(database, config):
    hq = database(CRM)
    assert decisions(hq, config) == decisions(hq, None)


@pytest.mark.parametrize("config, line, nearest", [
    ("history: 1d\nconflcit: server\n", 2, "conflict"),
    ("conflict: sever\n", 1, "server"),
    ("tables:\n  product: {}\n  custmer:\n    direction: down\n", 3, "customer"),
    ("tables:\n  product:\n    directon: down\n", 3, "direction"),
    ("tables:\n  product:\n    direction: donw\n", 3, "down"),
    ("tables:\n  product:\n    skip: flase\n", 3, "false"),
    ("tables:\n  product:\n    merge:\n      stok: sum\n", 4, "stock"),
    ("tables:\n  product:\n    merge:\n      stock: summ\n", 4, "sum"),
    ("tables:\n  customer:\n    exclude:\n      - city\n      - phon\n", 5, "phone"),
    ("tables:\n  customer:\n    conflict: {newest: citty}\n", 3, "city"),
    ("others: all\ntables:\n  customer:\n    territory: repp\n", 4, "rep"),
    ("others: all\ntables:\n  customer: {territory: rep}\n  orders: {follows: custmer}\n", 4,
     "customer"),
    ("tables:\r\n  product:\r\n    directon: down\r\n", 3, "direction"),
])
def test_a_typo_is_reported_with_file_line_and_nearest_name(database, config, line, nearest):
    message = database(CRM).init_refusal(config.encode())
    assert f"hq.yaml:{line}: " in message
    assert f'"{nearest}"' in message


@pytest.mark.parametrize("config, line, named", [
    ("conflict: server\nconflict: client\n", 2, "conflict"),
    ("tables:\n  product: {}\n  Product: {}\n", 3, "roduct"),
    ("history: soon\n", 1, "history"),
    ("history: 99999999999999999999d\n", 1, "history"),
    ("tables: [product]\n", 1, "tables"),
    ("tables:\n\tproduct: {}\n", 2, ""),
    ("tables:\n  product:\n    merge: {title: sum}\n", 3, "title"),
    ("tables:\n  product:\n    exclude: [title]\n", 3, "title"),
    ("tables:\n  product:\n    exclude: [code]\n", 3, "code"),
    ("tables:\n  product:\n    keys: renumber\n", 3, "product"),
])
def test_a_setting_that_cannot_work_is_reported_with_its_line(database, config, line, named):
    message = database(CRM).init_refusal(config)
    assert f"hq.yaml:{line}: " in message and named in message


def test_sum_needs_an_exact_type(database):
    hq = database("CREATE TABLE tank (id INTEGER PRIMARY KEY, litres REAL)")
    assert "litres" in hq.init_refusal("tables: {tank: {merge: {litres: sum}}}")


def test_a_bad_config_leaves_the_stored_rules_in_force(server):
    hq = server(CRM, CONFIG)
    before = decisions(hq, None)
    hq.init_refusal("conflict: sever")
    assert decisions(hq, None) == before


def test_a_missing_config_is_named(database, tmp_path):
    message = failure("init", database(CRM), "--config", tmp_path / "absent.yaml", status=2)
    assert "absent.yaml" in message
