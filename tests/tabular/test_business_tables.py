"""Ordinary business tables, queried as an analyst would. The real table's answer is the right one.

Most copies come from a generator that has learnt nothing, and draws each part on its own. What holds in those holds by
construction, for any method.
"""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkdl import spec
from sparkdl.tabular import AtMost, Combination
from tests.tabular.support import fitted

N = 3000
ZONE = "America/New_York"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def copy_of(real, rows=6000, **settings):
    table = fitted(
        pa.Table.from_pandas(real, preserve_index=False).replace_schema_metadata(), time_zone=ZONE, **settings
    )
    assert spec.from_data(spec.to_data(table.plan)) == table.plan
    return table.sampler(0).table(rows).to_pandas(date_as_object=False)


def instants(local_times):
    return pd.Series(local_times).dt.tz_localize(ZONE).dt.tz_convert("UTC").dt.as_unit("us")


def seconds(numbers):
    return pd.to_timedelta(numbers, "s")


def office_times(random, rows=N):
    days = pd.bdate_range("2022-01-03", "2023-12-29")
    return instants(random.choice(days, rows) + seconds(random.integers(9 * 3600, 17 * 3600, rows)))


def calls(random):
    start = pd.Series(pd.Timestamp("2023-01-01", tz="UTC") + seconds(random.integers(365 * 86400, size=N)))
    return pd.DataFrame({"start": start, "end": start + seconds(random.integers(60, 1200, N))}).astype("M8[us, UTC]")


@pytest.mark.parametrize("rules", [[], [AtMost("start", "end")]])
def test_calls_end_minutes_after_they_start(random, rules):
    real = calls(random)
    made = copy_of(real, rules=rules)
    real_minutes, minutes = ((each["end"] - each["start"]).dt.total_seconds() / 60 for each in (real, made))
    assert minutes.between(1, 20).all()
    assert minutes.median() == pytest.approx(real_minutes.median(), abs=0.4)


def test_times_keep_to_office_hours_in_the_sessions_zone(random):
    local = copy_of(pd.DataFrame({"at": office_times(random)}))["at"].dt.tz_convert(ZONE)
    assert local.dt.hour.between(9, 16).all() and (local.dt.weekday < 5).all()
    assert local.dt.hour.nunique() == 8 and local.dt.strftime("%Y%m").nunique() == 24


def test_delays_rise_through_the_day(random):
    at = office_times(random)
    real = pd.DataFrame({"at": at, "delay": random.poisson(at.dt.tz_convert(ZONE).dt.hour * 2 - 16)})
    made = copy_of(real, method="autoregressive", steps=200)
    wanted, delays = (each["delay"].groupby(each["at"].dt.tz_convert(ZONE).dt.hour).mean() for each in (real, made))
    np.testing.assert_allclose(delays, wanted, atol=1)


def test_a_later_time_keeps_its_own_hours_and_its_gaps(random):
    opened = office_times(random)
    days = opened.dt.tz_convert(ZONE).dt.tz_localize(None).to_numpy("M8[D]")
    closed = np.busday_offset(days, random.integers(1, 9, N)) + seconds(random.integers(9 * 3600, 17 * 3600, N))
    real = pd.DataFrame({"opened": opened, "closed": instants(closed).where(random.random(N) < 0.8)})
    made = copy_of(real)
    local = made["closed"].dropna().dt.tz_convert(ZONE)
    assert local.dt.hour.between(9, 16).mean() > 0.99 and (local.dt.weekday < 5).all()
    real_days, made_days = ((each["closed"] - each["opened"]).dt.days.dropna() for each in (real, made))
    assert made_days.min() >= 0 and made_days.mean() == pytest.approx(real_days.mean(), abs=0.25)
    assert len(local) / len(made) == pytest.approx(0.8, abs=0.03)


def test_dates_in_any_notation_are_real_dates(random):
    def days():
        return pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(random.integers(1500, size=N), "D"))

    apart, at = days(), office_times(random) + pd.Timedelta(hours=6)
    real = pd.DataFrame(
        {
            "midnight": instants(days()),
            "booked": days().dt.strftime("%Y%m%d").astype(int).where(random.random(N) < 0.9, 0),
            "text": days().dt.strftime("%Y-%m-%d"),
            "y": apart.dt.year,
            "m": apart.dt.month,
            "d": apart.dt.day,
            "on": at.dt.tz_convert(ZONE).dt.date,
            "at": at,
        }
    )
    made = copy_of(real)
    midnights = made["midnight"].dt.tz_convert(ZONE)
    assert (midnights == midnights.dt.normalize()).all()
    assert (made["booked"] == 0).mean() == pytest.approx(0.1, abs=0.02)
    for dates in (
        pd.to_datetime(made["booked"][made["booked"] > 0].astype(str), format="%Y%m%d"),
        pd.to_datetime(made["text"], format="%Y-%m-%d"),
        pd.to_datetime({"year": made["y"], "month": made["m"], "day": made["d"]}),
    ):
        assert dates.between("2019-01-01", "2023-02-09").all() and dates.nunique() > 1200
    assert (made["on"].dt.date == made["at"].dt.tz_convert(ZONE).dt.date).all()


def test_each_kind_keeps_its_own_amounts(random):
    kind = random.choice(["fee", "purchase", "transfer"], N, p=[0.3, 0.6, 0.1])
    limits = pd.Series(kind).map({"fee": 100, "purchase": 900, "transfer": 60_000})
    real = pd.DataFrame({"amount": (random.random(N) * limits).round(2), "kind": kind})
    wanted, made = (each.groupby("kind")["amount"] for each in (real, copy_of(real)))
    assert (made.max() <= wanted.max()).all()
    np.testing.assert_allclose(made.mean(), wanted.mean(), rtol=0.07)


def test_a_column_that_another_fixes_stays_fixed(random):
    merchant, district = random.integers(2000, size=24_000), random.integers(1, 78, 24_000)
    real = pd.DataFrame(
        {
            "category": np.char.add("kind ", random.integers(12, size=2000)[merchant].astype(str)),
            "merchant": np.char.add("Shop ", merchant.astype(str)),
            "district": district,
            "salary": random.integers(8000, 13_000, 78)[district],
        }
    )
    made = copy_of(real, roles={"merchant": "public"})
    named = made[made["merchant"] != "Other"]
    assert len(named) > 0.98 * len(made) and named["merchant"].nunique() > 1700
    for pair in (["merchant", "category"], ["district", "salary"]):
        assert len(named.merge(real[pair].drop_duplicates())) == len(named)


def towns(random):
    town, centers = random.integers(40, size=N), random.uniform([45, 5], [55, 25], (40, 2))
    places = (centers[town] + random.normal(0, 0.02, (N, 2))).round(5)
    return pd.DataFrame({"town": np.char.add("t", town.astype(str)), "lat": places[:, 0], "lon": places[:, 1]}), centers


def test_coordinates_stay_in_their_town(random):
    real, centers = towns(random)
    made = copy_of(real)
    assert np.abs(made[["lat", "lon"]] - centers[made["town"].str[1:].astype(int)]).max(axis=None) < 0.1


def test_most_coordinates_stay_in_towns_that_no_column_names(random):
    """Towns at nearly the same latitude are told apart only by training."""
    real, centers = towns(random)
    made = copy_of(real.drop(columns="town")).to_numpy()
    assert (np.abs(made[:, None] - centers).max(2).min(1) < 0.1).mean() > 0.65


def test_totals_products_and_shared_nulls_hold(random):
    price, quantity = random.lognormal(3, 1, N).round(2), random.integers(1, 9, N)
    shipping, is_home = random.choice([0, 4.9, 9.9], N), random.random(N) < 0.3
    net, tax = (price * quantity).round(2), (price * quantity * 0.19).round(2)
    real = pd.DataFrame(
        {
            "total": (net + tax + shipping).round(2),
            "price": [Decimal(f"{each:.2f}") for each in price],
            "quantity": quantity,
            "net": net,
            "tax": tax,
            "shipping": shipping,
            "floor": pd.Series(random.integers(9, size=N), dtype="Int32").where(is_home),
            "door": pd.Series(random.choice(list("abc"), N)).where(is_home),
        }
    )
    made = copy_of(real)
    np.testing.assert_allclose(made["net"], made["price"].astype(float) * made["quantity"], atol=1e-6)
    np.testing.assert_allclose(made["tax"], made["net"] * 0.19, atol=0.00501)
    np.testing.assert_allclose(made["total"], made["net"] + made["tax"] + made["shipping"], atol=1e-6)
    assert (made["floor"].isna() == made["door"].isna()).all()
    assert made["floor"].notna().mean() == pytest.approx(is_home.mean(), abs=0.02)


def test_numbers_stay_on_their_step(random):
    real = pd.DataFrame(
        {
            "loan": random.integers(4, 4000, N) * 250,
            "price": random.integers(1, 2000, N) + 0.99,
            "mixed": random.integers(1, 2000, N) + random.choice([0.99, 0.49, 0], N, p=[0.6, 0.3, 0.1]),
            "hours": random.integers(1, 3000, N) / 4,
            "slot": office_times(random).dt.floor("15min"),
            "cents": np.append(random.lognormal(4, 1, N - 1).round(2), 100 / 3),
        }
    )
    made = copy_of(real)
    assert (made["loan"] % 250 == 0).all() and (made["hours"] % 0.25 == 0).all()
    assert (made["slot"] == made["slot"].dt.floor("15min")).all() and (made["cents"] == made["cents"].round(2)).all()
    assert ((made["price"] % 1).round(2) == 0.99).all()
    wanted, endings = ((each["mixed"] % 1).round(2).value_counts(normalize=True) for each in (real, made))
    np.testing.assert_allclose(endings[wanted.index], wanted, atol=0.03)


def test_a_combination_with_many_rare_pairs_keeps_its_states(random):
    state = np.where(random.random(N) < 0.5, random.integers(3, size=N), random.integers(3, 23, N))
    city = np.where(state < 3, random.integers(4, size=N), random.integers(10**4, size=N))
    real = pd.DataFrame({"city": [f"city {s} {c}" for s, c in zip(state, city)], "state": state})
    made = copy_of(real, rules=[Combination(["city", "state"])])
    wanted, shares = (each["state"].value_counts(normalize=True).sort_index() for each in (real, made))
    np.testing.assert_allclose(shares, wanted, atol=0.015)
    named = made[made["city"] != "other"]
    assert len(named.merge(real.drop_duplicates())) == len(named)
    assert len(named) / len(made) == pytest.approx(0.5, abs=0.03)


def test_two_close_numbers_stay_close_in_a_small_table(random):
    first = random.normal(50, 10, 120)
    real = pd.DataFrame({"first": first, "second": 2 * first + random.normal(0, 2.5, 120)}).round(2)
    wanted, made = (each.corr("spearman").iloc[0, 1] for each in (real, copy_of(real)))
    assert made == pytest.approx(wanted, abs=0.01)


def test_bills_are_paid_in_full_as_often_as_real_ones(random):
    bill = random.lognormal(7, 1, N).round(2)
    real = pd.DataFrame(
        {"bill": bill, "paid": np.where(random.random(N) < 0.3, bill, random.lognormal(6, 1, N).round(2))}
    )
    wanted, made = ((each["paid"] == each["bill"]).mean() for each in (real, copy_of(real)))
    assert made == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize("is_timestamp", [False, True])
def test_people_are_hired_at_the_real_ages_when_only_the_year_is_given(random, is_timestamp):
    born = pd.Series(pd.Timestamp("1900-01-01") + pd.to_timedelta(random.integers(36_500, size=N), "D")).dt.as_unit(
        "us"
    )
    real = pd.DataFrame(
        {"born": born if is_timestamp else born.dt.date, "hired": born.dt.year + random.integers(18, 30, N)}
    )
    made = copy_of(real)
    assert (made["hired"] - made["born"].dt.year).between(17, 30).all()


def test_each_of_many_products_keeps_its_own_usual_colours_and_sizes(random):
    """No column is fixed by the product, and there are too many kinds of product for their clusters to tell apart."""
    products, names = random.integers(400, size=16_000), ["colour", "size", "shop"]
    usual = random.integers(8, size=(3, 400))[:, products]
    traits = np.where(random.random(usual.shape) < 0.8, usual, random.integers(8, size=usual.shape))
    real = pd.DataFrame(dict(zip(names, traits))).assign(product=products).astype(str)
    made = copy_of(real, method="autoregressive", steps=500, roles={"product": "public"})
    modes = real.groupby("product")[names].agg(lambda column: column.mode()[0])
    wanted, shares = ((each[names] == modes.loc[each["product"]].to_numpy()).mean() for each in (real, made))
    np.testing.assert_allclose(shares, wanted, atol=0.05)
