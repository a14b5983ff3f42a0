"""Synthetic databases, from fitting on Spark to the report."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from sparkdl.errors import ConfigError, DataError
from sparkdl.ml import DatabaseSynthesizer, TableSynthesizer, load_model
from sparkdl.tabular import Derived, Link
from tests.support import ROOT
from tests.tabular.relations.bank import assert_balances_add_up, bank
from tests.tabular.relations.support import assert_sound

KEYS = {"branches": "branch_id", "customers": "customer_id", "entries": "entry_id"}
LINKS = [Link("customers", "branch_id", "branches"), Link("entries", "customer_id", "customers", order="day")]
SECRET = "alimony"


@pytest.fixture(scope="module")
def real():
    tables = bank()
    entries = tables["entries"]
    entries.loc[(entries["customer_id"] <= 4) & (entries["kind"] == "rent"), "kind"] = SECRET
    orphans = entries[-3:].assign(customer_id=9999, entry_id=[-1, -2, -3])
    return tables | {"entries": pd.concat([entries, orphans], ignore_index=True)}


@pytest.fixture(scope="module")
def frames(spark, real):
    return {name: spark.createDataFrame(table) for name, table in real.items()}


def test_structs_derived_columns_and_names_with_dots(spark):
    users = spark.range(40).selectExpr(
        "id as `user.id`", "named_struct('floor', id % 3) as home", "id % 3 + 1 as above"
    )
    notes = spark.range(6).selectExpr("id as `user.id`", "'too few to learn' as note")
    link = Link("notes", "user.id", "users")
    synthesizer = DatabaseSynthesizer(
        keys={"users": "user.id"}, links=[link], rules={"users": [Derived("above", "home.floor + 1")]}, maxIter=3
    )
    sample = synthesizer.fit({"users": users, "notes": notes}).sample(2, seed=0)
    assert sample["users"].dtypes == users.dtypes
    assert sample["users"].where("above = home.floor + 1").count() == 80
    assert sample["notes"].join(sample["users"], ["user.id"]).where("note != 'too few to learn'").count() == 12


@pytest.fixture(scope="module")
def model(frames):
    return DatabaseSynthesizer(keys=KEYS, links=LINKS, keep="branches", maxIter=400, numWorkers=1).fit(frames)


@pytest.fixture(scope="module")
def sample(model):
    return {name: table.to_pandas() for name, table in model.sample_arrow(2, seed=1).items()}


def test_keys_join_and_orphans_are_counted(model, sample, real):
    assert_sound(sample, KEYS, LINKS)
    assert model.orphans == {"customers(branch_id) -> branches": 0, "entries(customer_id) -> customers": 3}
    assert sample["branches"].equals(real["branches"])
    synthetic_share, real_share = ((tables["customers"]["branch_id"] == 11).mean() for tables in (sample, real))
    assert synthetic_share == pytest.approx(real_share, abs=0.08)


def test_the_number_and_the_values_of_children_depend_on_the_parent(sample):
    counts = sample["entries"]["customer_id"].value_counts()
    customers = sample["customers"].assign(entries=lambda table: table["customer_id"].map(counts))
    assert customers["entries"].isna().mean() == pytest.approx(0.1, abs=0.01)
    means = customers.groupby("tier")["entries"].mean()
    assert means["gold"] > means["plain"] + 6
    salaries = sample["entries"].query("kind == 'salary'").merge(customers).groupby("tier")["amount"].median()
    assert salaries["gold"] > 5000 > 3000 > salaries["plain"]


def test_histories_have_their_order_their_balances_and_their_recurring_payments(sample):
    entries = sample["entries"].merge(sample["customers"], how="left")
    assert entries.groupby("customer_id")["day"].is_monotonic_increasing.all()
    assert (entries["day"] >= entries["opened"]).all()
    assert_balances_add_up(entries)
    rents = (
        entries.query("kind == 'rent'").assign(day=lambda table: pd.to_datetime(table["day"])).groupby("customer_id")
    )
    assert rents["day"].diff().dropna().dt.days.between(28, 31).mean() > 0.95
    assert (rents["amount"].diff().dropna() == 0).mean() > 0.95


def test_a_sample_is_lazy_and_the_same_for_any_partitions(spark, model, frames, sample):
    tracker = spark.sparkContext.statusTracker()
    jobs = set(tracker.getJobIdsForGroup())
    lazy = model.sample(2, seed=1, numPartitions=3)
    assert set(tracker.getJobIdsForGroup()) <= jobs
    for name in ("customers", "entries"):
        assert lazy[name].dtypes == frames[name].dtypes
        pd.testing.assert_frame_equal(lazy[name].toPandas(), sample[name])


def test_a_saved_model_gives_the_same_rows_and_holds_no_secret(model, sample, tmp_path):
    model.save(tmp_path / "model")
    for copy in (load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.sample_arrow(2, seed=1)["entries"].to_pandas().equals(sample["entries"])
        assert copy.plan == model.plan
        assert list(copy["links"]) == LINKS
    saved = b"".join(path.read_bytes() for path in (tmp_path / "model").rglob("*") if path.is_file())
    assert SECRET.encode() not in saved  # It is in many rows, but of only four customers.
    assert b"real.person" not in saved


def test_the_report(model, frames):
    report = model.evaluate(frames, name="<bank>")
    figures, baseline = report.data["synthetic"], report.data["independent"]
    assert report.passed, report.privacy_failures()
    assert figures["orphans"] == 0 and figures["cardinality"] > 95
    assert figures["transitions"] > baseline["transitions"]
    page = report.to_html()
    assert "&lt;bank&gt;" in page and "<svg" in page and "3 orphans" in page
    assert SECRET not in page + report.to_json()


def test_a_model_of_format_2_still_opens():
    folder = ROOT / "tests/formats/2/databases/DatabaseSynthesizerModel"
    tables = load_model(folder).sample_arrow(seed=0)
    assert_sound({name: table.to_pandas() for name, table in tables.items()}, KEYS, LINKS)
    np.testing.assert_allclose(tables["entries"]["balance"][:5], json.loads(folder.with_suffix(".json").read_text()))


def test_a_flat_table_keeps_each_subject_whole(spark, tmp_path):
    tables = bank(80)
    flat = tables["entries"].merge(tables["customers"]).drop(columns="branch_id")
    model = TableSynthesizer(maxIter=30, numWorkers=1).fit(spark.createDataFrame(flat))
    model.save(tmp_path / "model")
    rows = load_model(tmp_path / "model").sample_arrow(9000, seed=1).to_pandas()
    customers = rows.groupby("customer_id")
    assert len(rows) == 9000 and rows["entry_id"].is_unique
    assert (customers[["email", "tier", "opened"]].nunique() == 1).all(axis=None)
    assert customers["day"].is_monotonic_increasing.all()
    assert (rows["day"] >= rows["opened"]).all()
    assert_balances_add_up(rows)
    later = model.sample(100, seed=1, keyOffset=8150).toPandas()
    pd.testing.assert_frame_equal(later, rows[8150:8250].reset_index(drop=True))
    chosen = model.sample_arrow(500, seed=1, where={"kind": "card"}).to_pandas()
    assert (chosen.groupby("customer_id")[["email", "tier", "opened"]].nunique() == 1).all(axis=None)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"keep": "branch"}, ConfigError, "branches"),
        ({"keys": {"customers": "id"}}, ConfigError, "column of customers"),
        ({"links": [("entries", "customer_id", "customers")]}, ConfigError, "Link objects"),
        ({"keys": {"entries": "entry_id"}}, ConfigError, "needs the key of branches"),
        ({"keep": "customers"}, ConfigError, "keep both or neither"),
        ({"columns": {"entries": {"kynd": "drop"}}}, ConfigError, "in entries: .*kynd"),
        ({"keys": {"customers": "tier"}, "links": []}, DataError, "tier is not a key of customers"),
    ],
)
def test_mistakes_are_named(frames, settings, error, message):
    with pytest.raises(error, match=message):
        DatabaseSynthesizer(**{"keys": KEYS, "links": LINKS} | settings).fit(frames)
