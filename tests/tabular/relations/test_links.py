"""Each shape of link holds in a sample, in one block or in many, whatever the networks draw."""

import numpy as np
import pyarrow as pa
import pytest

from sparkdl.errors import ConfigError, DataError
from sparkdl.tabular import Link
from sparkdl.tabular.relations.counts import ChildCounts
from sparkdl.tabular.relations.facts import LinkFacts
from sparkdl.tabular.relations.fitted import TableRecipe
from sparkdl.tabular.relations.makers import PlaceholderRows, Placeholders
from sparkdl.tabular.relations.plan import LinkRole
from sparkdl.tabular.relations.sampling.matching import Matcher, Side
from tests.tabular.relations.support import child_counts, noise_database, planned, sample, sampler_of

in_blocks = pytest.mark.parametrize("block_rows", [200_000, 300])

BY_USER, BY_PRODUCT = Link("orders", "user", "users", order="day"), Link("orders", "product", "products")
SHOP = {
    "users": (500, "user first_day", "user"),
    "products": (100, "product price", "product"),
    "orders": (2000, "id user product day", "id"),
}
SHOP_LINKS = {
    BY_USER: LinkFacts([(2, 200), (8, 200)], not_before=[("day", "first_day")]),
    BY_PRODUCT: LinkFacts([(5, 40), (45, 40)]),
}


@in_blocks
def test_both_parents_keep_their_numbers_of_children(block_rows):
    tables = sample(noise_database(SHOP, SHOP_LINKS), block_rows=block_rows)
    assert np.abs(child_counts(tables, BY_USER, "user") - np.repeat([0, 2, 8], [100, 200, 200])).mean() < 0.1
    assert np.abs(child_counts(tables, BY_PRODUCT, "product") - np.repeat([0, 5, 45], [20, 40, 40])).mean() < 0.7


@in_blocks
def test_time_never_runs_backwards_or_starts_before_the_parent(block_rows):
    tables = sample(noise_database(SHOP, SHOP_LINKS), block_rows=block_rows)
    orders = tables["orders"].merge(tables["users"], how="left")
    assert (orders["day"] >= orders["first_day"]).all()
    assert orders.groupby("user")["day"].is_monotonic_increasing.all()
    assert orders.groupby("user")["id"].is_monotonic_increasing.all()


def test_a_block_is_the_same_alone_as_among_the_others():
    sampler = sampler_of(noise_database(SHOP, SHOP_LINKS), block_rows=300)
    blocks = range(sampler.layout.blocks("orders"))
    alone = [batch for number in blocks for batch in sampler.for_table("orders").batches("orders", [number])]
    assert len(blocks) > 5
    assert pa.Table.from_batches(alone).equals(sampler.tables()["orders"])


@pytest.mark.parametrize("scale", [0, 0.004, 0.1, 7])
def test_scale(scale):
    tables = sample(noise_database(SHOP, SHOP_LINKS), scale=scale, block_rows=5000)
    assert len(tables["users"]) == round(500 * scale)
    assert len(tables["orders"]) == pytest.approx(2000 * scale, rel=0.02, abs=10)


@in_blocks
def test_a_chosen_parent_is_not_younger_than_its_child(block_rows):
    schema = SHOP | {"products": (100, "product launch_day", "product")}
    links = SHOP_LINKS | {BY_PRODUCT: LinkFacts([(20, 100)], not_before=[("day", "launch_day")])}
    tables = sample(noise_database(schema, links), block_rows=block_rows)
    orders = tables["orders"].merge(tables["products"])
    assert len(orders) > 1950
    assert (orders["day"] >= orders["launch_day"]).all()


@in_blocks
def test_a_junction_has_no_repeated_pair(block_rows):
    schema = {"films": (200, "film", "film"), "tags": (30, "tag", "tag"), "tagged": (2000, "film tag", "")}
    by_tag = Link("tagged", "tag", "tags")
    links = {Link("tagged", "film", "films"): LinkFacts([(10, 200)]), by_tag: LinkFacts([(40, 20), (120, 10)])}
    tables = sample(noise_database(schema, links, junctions=["tagged"]), block_rows=block_rows)
    assert not tables["tagged"].duplicated().any()
    assert len(tables["tagged"]) > 1990
    assert np.abs(child_counts(tables, by_tag, "tag") - np.repeat([40, 120], [20, 10])).mean() < 3


@in_blocks
def test_null_keys_and_one_to_one_links(block_rows):
    schema = SHOP | {"coupons": (700, "coupon", "coupon"), "orders": (2200, "id user coupon", "id")}
    links = {
        Link("orders", "user", "users"): LinkFacts([(4, 500)], null_rows=200),
        Link("orders", "coupon", "coupons"): LinkFacts([(1, 550)], null_rows=1650),
    }
    orders = sample(noise_database(schema, links), block_rows=block_rows)["orders"]
    assert orders["user"].isna().sum() == 200
    assert orders["coupon"].count() == pytest.approx(550, abs=60)
    assert orders["coupon"].dropna().is_unique


@in_blocks
def test_a_composite_key_shares_a_column_with_the_order(block_rows):
    schema = {
        "players": (300, "player", "player"),
        "teams": (250, "year team_id", "year team_id"),
        "seasons": (900, "player year team_id", "player year"),
    }
    links = {
        Link("seasons", "player", "players", order="year"): LinkFacts([(3, 300)]),
        Link("seasons", ["year", "team_id"], "teams"): LinkFacts([(3, 100), (4, 150)]),
    }
    tables = sample(noise_database(schema, links), block_rows=block_rows)
    assert tables["teams"]["team_id"].nunique() < 20  # The same teams play in each year.
    assert len(tables["seasons"]) > 600
    assert tables["seasons"].notna().all(axis=None)


@in_blocks
def test_a_hierarchy_has_no_cycle(block_rows):
    link = Link("staff", "boss", "staff")
    database = noise_database({"staff": (1000, "id boss", "id")}, {link: LinkFacts([(9, 110)], null_rows=10)})
    tables = sample(database, block_rows=block_rows)
    bosses = tables["staff"].set_index("id")["boss"].dropna()
    above = bosses
    for _ in range(30):
        above = above.map(bosses).dropna()
    assert len(bosses) > 970
    assert above.empty
    assert (child_counts(tables, link, "id") == 0).mean() == pytest.approx(0.89, abs=0.03)


def test_spouses_refer_to_each_other():
    facts = LinkFacts([(1, 600)], null_rows=400, equal=[("id", "spouse"), ("spouse", "id")])
    database = noise_database({"people": (1000, "id spouse", "id")}, {Link("people", "spouse", "people"): facts})
    spouses = sample(database)["people"].set_index("id")["spouse"].dropna()
    assert len(spouses) > 500
    assert (spouses.map(spouses) == spouses.index).all()


@in_blocks
@pytest.mark.parametrize("shops", [2, 100])
def test_in_a_cycle_a_shop_is_run_by_one_of_its_own_staff(shops, block_rows):
    schema = {"shops": (shops, "shop manager", "shop"), "staff": (1000, "id shop", "id")}
    links = {
        Link("staff", "shop", "shops"): LinkFacts([(1000 // shops, shops)]),
        Link("shops", "manager", "staff"): LinkFacts([(1, shops)], equal=[("shop", "shop")]),
    }
    tables = sample(noise_database(schema, links), block_rows=block_rows)
    managed = tables["shops"].merge(tables["staff"], left_on=["manager", "shop"], right_on=["id", "shop"])
    assert len(managed) == shops


@in_blocks
@pytest.mark.parametrize("order", [None, "day"])
def test_two_paths_to_one_parent_agree(order, block_rows):
    schema = SHOP | {"orders": (2000, "id user", "id"), "payments": (4000, "payment order user day", "payment")}
    links = {
        Link("orders", "user", "users"): LinkFacts([(4, 500)]),
        Link("payments", "order", "orders"): LinkFacts([(2, 2000)], equal=[("user", "user")]),
        Link("payments", "user", "users", order): LinkFacts([(8, 500)]),
    }
    tables = sample(noise_database(schema, links), block_rows=block_rows)
    assert len(tables["payments"].merge(tables["orders"], left_on=["order", "user"], right_on=["id", "user"])) == 4000


def test_a_table_of_placeholders_keeps_its_rows_and_follows_its_parents_in_time():
    link = Link("staff", "user", "users")
    schema = {"users": SHOP["users"], "staff": (2, "id user day", "id")}
    database = noise_database(schema, {link: LinkFacts([(1, 2)], not_before=[("day", "first_day")])})
    database.recipes["staff"] = TableRecipe("staff", "", placeholders=Placeholders())
    tables = sample(database, scale=100)
    staff = tables["staff"].merge(tables["users"])
    assert len(staff) == 200
    assert (staff["day"] >= staff["first_day"]).all()


def test_a_kept_table_is_copied_at_any_scale():
    countries = pa.table({"country": [47, 49], "people": [5, 83]})
    schema = {"countries": (2, "country people", "country"), "users": (100, "user country", "user")}
    links = {Link("users", "country", "countries"): LinkFacts([(50, 2)])}
    tables = sample(noise_database(schema, links, kept={"countries": countries}), scale=3)
    assert tables["countries"].equals(countries.to_pandas())
    assert set(tables["users"]["country"]) == {47, 49}


def test_one_parent_with_a_million_children_leaves_no_trace():
    facts = LinkFacts([(3, 400), (6, 99), (1_000_000, 1)])
    database = noise_database(SHOP | {"orders": (1_001_794, "id user day", "id")}, {BY_USER: facts})
    assert sample(database)["orders"]["user"].value_counts().max() <= 12


def test_where_all_parents_have_millions_the_children_come_in_blocks():
    link = Link("orders", "user", "users")
    schema = {"users": (20, "user", "user"), "orders": (40_000_000, "id user", "id")}
    database = noise_database(schema, {link: LinkFacts([(2_000_000, 20)])})
    sampler = sampler_of(database, block_rows=10_000)
    [block] = sampler.blocks([("orders", 1234)])
    assert database.plan.links[0].role is LinkRole.CHOSEN
    assert block.to_pandas()["user"].value_counts().tolist() == [500] * 20


def test_rows_get_parents_of_the_class_that_they_want():
    random = np.random.default_rng(0)
    prices, wanted = random.random(200), random.integers(4, size=2000)
    matcher = Matcher(Side(np.zeros(200, int), [prices]), np.full(200, 10.0), False, random)
    chosen = matcher.match(Side(np.zeros(2000, int), [wanted]))
    assert (np.bincount(chosen) == 10).all()
    assert all(prices[chosen[wanted == n]].max() <= prices[chosen[wanted == n + 1]].min() for n in range(3))


def test_no_class_of_counts_has_fewer_parents_than_the_threshold():
    counts = ChildCounts.of([(size, 1 + size % 3) for size in range(1, 40)], childless=7, min_subjects=5)
    assert min(counts.parents[1:]) >= 5
    assert counts.mean * sum(counts.parents) == pytest.approx(
        sum(size * (1 + size % 3) for size in range(1, 40)), abs=1
    )


def test_privacy_follows_the_person_and_not_the_product():
    schema = SHOP | {"lines": (6000, "line_id id", "line_id")}
    links = {
        BY_PRODUCT: LinkFacts([(20, 100)]),
        Link("orders", "user", "users"): LinkFacts([(4, 500)]),
        Link("lines", "id", "orders"): LinkFacts([(3, 2000)]),
    }
    _, plan = planned(schema, links)
    assert [plan.subject_table(name).name for name in ("lines", "orders", "products")] == ["users", "users", "products"]


@pytest.mark.parametrize(
    ("link", "facts", "error", "message"),
    [
        (Link("orders", "usr", "users"), LinkFacts([]), ConfigError, "usr"),
        (Link("orders", ["user", "id"], "users"), LinkFacts([]), ConfigError, "as many columns"),
        (Link("orders", "day", "users"), LinkFacts([]), ConfigError, "cast one"),
        (Link("orders", "user", "users"), LinkFacts([], orphans=2000), DataError, "no row of the link"),
        (BY_USER, LinkFacts([(1000, 2)]), DataError, "2 histories"),
        (BY_USER, LinkFacts([(200_000, 20)]), DataError, "cut them into periods"),
    ],
)
def test_a_link_that_cannot_be_made_is_refused(link, facts, error, message):
    with pytest.raises(error, match=message):
        planned(SHOP, {link: facts})


def test_a_flag_in_text_stays_a_flag_in_a_table_too_small_to_learn():
    real = pa.table({"active": ["t", "t"], "paid": ["Yes", None], "sex": ["f", "f"]})
    placeholders = Placeholders.of({name: real[name].combine_chunks() for name in real.column_names}, (), None, {})
    rows = PlaceholderRows(placeholders, real.schema, 0).draw({}, 2, np.random.default_rng(0))
    assert pa.table(rows).to_pydict() == {"active": ["f", "f"], "paid": ["No", "No"]}
    assert [column.name for column in placeholders.made_up] == ["sex"]
