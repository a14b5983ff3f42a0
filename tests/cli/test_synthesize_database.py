"""The job that makes a synthetic database."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

from sparkdl.cli.reading.databases import read_database
from sparkdl.cli.reading.options import Input
from sparkdl.tabular import Link
from tests.tabular.relations.bank import bank
from tests.tabular.relations.support import assert_sound

KEYS = {"customers": "customer_id", "entries": "entry_id"}


def test_a_folder_from_the_dry_run_to_another_sample(job):
    Path("bank").mkdir()
    Path("bank/README.txt").write_text("Not a table.")
    for name, table in bank(40).items():
        table.to_parquet(f"bank/{name}.parquet")
    code, said = job("synthesize", "--input", "bank", "--output", "out", "--dry-run")
    assert code == 0 and not Path("out").exists(), said
    proposal = said[said.index("[model]") :]
    assert tomllib.loads(proposal)["model"]["links"] == [
        {"child": "customers", "columns": ["branch_id"], "parent": "branches"},
        {"child": "entries", "columns": ["customer_id"], "parent": "customers", "order": ["day"]},
    ]

    Path("job.toml").write_text(proposal + "[train]\nmax_iter = 5\nnum_workers = 1\n[report]\nenabled = false\n")
    code, said = job("synthesize", "job.toml", "--input", "bank", "--output", "out", "--scale", 2)
    assert code == 0 and "branches has too few rows" in said, said
    tables = {name: pd.read_parquet(f"out/{name}.parquet") for name in ("branches", *KEYS)}
    assert_sound(tables, KEYS, [Link("entries", "customer_id", "customers")])
    assert len(tables["customers"]) == 80
    assert not set(tables["branches"]["town"]) & {"Oslo", "Bergen", "Bodø"}

    assert "--scale" in job("generate", "--model", "out.model", "--output", "more", "--rows", 5)[1]
    assert "--overwrite" in job("generate", "--model", "out.model", "--output", "out")[1]
    assert "would replace" in job("synthesize", "--input", "bank", "--output", "bank", "--overwrite")[1]


@pytest.mark.parametrize("output", ["database:copied", "jdbc:derby:memory:copied;create=true"])
def test_a_database_is_written_to_the_catalog_or_over_jdbc(job, spark, output):
    Path("shop").mkdir()
    pd.DataFrame({"customer_id": range(30), "tier": ["a", "b"] * 15}).to_parquet("shop/customers.parquet")
    pd.DataFrame({"entry_id": range(60), "customer_id": [*range(30)] * 2}).to_parquet("shop/entries.parquet")
    quick = ["--set", "train.max_iter=2", "--set", "train.num_workers=1", "--set", "report.enabled=false"]
    spark.sql("CREATE DATABASE copied")
    try:
        code, said = job("synthesize", "--input", "shop", "--output", output, *quick)
        assert code == 0, said
        written = read_database(spark, Input(path=output)).tables
        tables = {name.lower(): frame.toPandas() for name, frame in written.items()}
    finally:
        spark.sql("DROP DATABASE copied CASCADE")
    assert_sound(tables, KEYS, [Link("entries", "customer_id", "customers")])
    assert len(tables["entries"]) == 60


def test_a_folder_of_months_is_one_table(spark, tmp_path):
    for name in ("january", "february"):
        pd.DataFrame({"id": [1], "amount": [2]}).to_parquet(tmp_path / f"{name}.parquet")
    assert read_database(spark, Input(path=str(tmp_path))) is None
    assert len(read_database(spark, Input(path=str(tmp_path), tables="*")).tables) == 2


def test_a_database_in_the_catalog(spark):
    spark.sql("CREATE DATABASE related")
    try:
        for name in ("users", "orders"):
            spark.sql(f"CREATE TABLE related.{name} (id int) USING parquet")
        assert sorted(read_database(spark, Input(path="database:related")).tables) == ["orders", "users"]
    finally:
        spark.sql("DROP DATABASE related CASCADE")


def test_a_database_over_jdbc_declares_its_own_keys(spark):
    url = "jdbc:derby:memory:related"
    connection = spark._jvm.java.sql.DriverManager.getConnection(f"{url};create=true")
    for statement in (
        "CREATE TABLE teams (season int, code int, PRIMARY KEY (season, code))",
        'CREATE TABLE "odd name" (id int PRIMARY KEY, b int, a int, FOREIGN KEY (a, b) REFERENCES teams)',
    ):
        connection.createStatement().execute(statement)
    connection.close()
    database = read_database(spark, Input(path=url))
    assert database.keys == {"TEAMS": ("SEASON", "CODE"), "odd name": ("ID",)}
    assert database.links == (Link("odd name", ["A", "B"], "TEAMS"),)
    assert database.tables["odd name"].columns == ["ID", "B", "A"]
