"""The patterns of histories are found in real rows, and hold in synthetic ones."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkdl.tabular.relations import context
from sparkdl.tabular.relations.columns import of_table
from sparkdl.tabular.relations.histories.finding import find_patterns
from sparkdl.tabular.relations.histories.plan import HistoryPlan
from sparkdl.tabular.relations.histories.real_rows import whole_histories, with_past
from sparkdl.tabular.relations.plan import TablePlan
from sparkdl.tabular.relations.sampling.drawing import RowDrawer
from sparkdl.tabular.relations.sampling.histories import HistoryDrawer
from tests.tabular.relations.bank import bank, signed
from tests.tabular.relations.support import NoiseRows, columns


def statements():
    entries = bank(70)["entries"]
    return entries.assign(signed=signed(entries))


def patterns_of(table, names):
    sample = of_table(pa.Table.from_pandas(table, preserve_index=False))
    sample |= dict.fromkeys([context.FAMILY, context.SUBJECT], sample["customer_id"])
    return find_patterns(sample, "day", names, [], 5), sample


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["signed", "balance"], "balance = the last one + signed"),
        (["kind", "amount", "balance"], "balance = the last one +/- amount, by kind"),
        (["credit", "debit", "balance"], "balance = the last one + credit - debit"),
    ],
)
def test_a_balance_is_found_and_computed_again(names, text):
    table = statements()
    table = table.assign(credit=table["signed"].where(table["signed"] > 0), debit=-table["signed"].clip(upper=0))
    plan, sample = patterns_of(table, names)
    [total] = plan.totals
    assert str(total) == text
    assert total.throughout(sample, table.groupby("customer_id").cumcount().to_numpy()).equals(sample["balance"])


def test_recurring_payments_are_streams_that_repeat_their_amounts():
    plan, _ = patterns_of(statements(), ["kind", "amount"])
    assert sorted(plan.recurring_kinds) == ["rent", "salary"]
    assert plan.repeated == ("amount",)


def test_nothing_is_found_in_noise():
    table = statements().query("kind == 'card'")
    random = np.random.default_rng(0)
    table = table.assign(kind=random.choice(list("abc"), len(table)), balance=random.random(len(table)))
    plan, _ = patterns_of(table, ["kind", "amount", "balance"])
    assert not (plan.totals or plan.recurring_kinds or plan.repeated)


def test_a_kind_that_few_subjects_have_is_not_stored():
    table = statements()
    table.loc[(table["customer_id"] < 5) & (table["kind"] == "rent"), "kind"] = "alimony"
    plan, _ = patterns_of(table, ["kind", "amount", "signed"])
    assert "alimony" not in repr(plan)


def test_histories_are_whole_and_bounded_whatever_the_batches():
    families = np.repeat([5, 9, 2, 7], [3, 1000, 1, 6])
    table = pa.table({"family": families, "row": np.arange(len(families))})
    for size in (1, 7, 5000):
        batches = list(whole_histories(table.to_batches(size), 0, max_rows=4))
        assert pa.Table.from_batches(batches)["row"].to_pylist() == [0, 1, 2, 3, 4, 5, 6, 1003, 1004, 1005, 1006, 1007]
        assert sum(len(batch["family"].unique()) for batch in batches) == 4


@dataclasses.dataclass
class RecordingRows(NoiseRows):
    """Gives back its context, so that it can be compared with what real rows would have been given."""

    def draw(self, given, rows, random):
        told = {f"told {name}": given[name] if rows else pa.array([], kind) for name, kind in self.told.items()}
        return super().draw(given, rows, random) | told


def test_synthetic_rows_get_the_context_that_real_ones_do():
    plan = HistoryPlan("year", remembered=("year", "amount"), averaged=("amount",), end="end")
    maker = RecordingRows(columns("year amount"), [])
    maker.told = dict.fromkeys(plan.context_names, pa.int64()) | dict.fromkeys(plan.measure_names, pa.float64())
    drawer = RowDrawer(TablePlan("rows", 0), maker, "UTC", np.random.default_rng(0))
    given = {context.FAMILY: pa.array(np.arange(5)), context.STREAM: pa.array(np.zeros(5, int))}
    given["end"] = pa.array([10**6, 5, None, 0, 10**4])
    rows = HistoryDrawer(drawer, plan, given, np.array([3, 0, 7, 1, 5])).draw()
    recomputed = with_past(plan, rows)
    for name in plan.context_names:
        assert recomputed[name].equals(rows[f"told {name}"]), name


def test_a_row_is_told_the_gap_that_leads_to_the_end_of_its_history():
    plan = HistoryPlan("year", start="start", end="end", remembered=("year",))
    years = {"year": [2000, 2001, 2009], "start": [2000] * 3, "end": [2009] * 3, context.FAMILY: [1] * 3}
    told = with_past(plan, of_table(pa.table(years)))[context.GAP_AHEAD]
    np.testing.assert_allclose(np.sinh(told) / 10, [9 / 3, 9 / 2, 8 / 1], rtol=0.01)


def test_a_column_that_differs_within_each_day_is_found():
    random = np.random.default_rng(0)
    meals = [random.permutation(["breakfast", "lunch", "tea", "dinner"])[:2] for _ in range(400)]
    table = pd.DataFrame({"customer_id": np.arange(800) // 20, "day": np.arange(800) // 2, "meal": np.ravel(meals)})
    table["drink"] = random.choice(["water", "wine", "milk"], 800)
    assert patterns_of(table, ["drink", "meal"])[0].distinct == ("meal",)
    assert patterns_of(table, ["drink"])[0].distinct == ()


def test_rows_of_one_time_differ_where_the_real_ones_do():
    class OneDay(NoiseRows):
        def draw(self, given, rows, random):
            return super().draw(given, rows, random) | {"year": pa.array(np.full(rows, 2000))}

    drawer = RowDrawer(TablePlan("rows", 0), OneDay(columns("year meal"), []), "UTC", np.random.default_rng(0))
    given = {context.FAMILY: pa.array(np.arange(200)), context.STREAM: pa.array(np.zeros(200, int))}
    plan = HistoryPlan("year", remembered=("year",), distinct=("meal",))
    rows = pa.table(HistoryDrawer(drawer, plan, given, np.full(200, 6)).draw()).to_pandas()
    assert len(rows) == 1200 and not rows.duplicated([context.FAMILY, "meal"]).any()
