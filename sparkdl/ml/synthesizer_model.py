"""A trained table synthesizer: sampling, on Spark or without it, and the report."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.ml import Model
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType
from threadpoolctl import threadpool_limits

from sparkdl.data.blocks import BlockSampler, check_count, choose_seed
from sparkdl.errors import require, require_known
from sparkdl.ml.params import FLAG, LIST, NAMES, UPDATER, Setting, TrainingParams, instance, one_of, whole
from sparkdl.ml.persistence import Persistent
from sparkdl.ml.synthesizer_imputation import impute
from sparkdl.spark import columns, structs
from sparkdl.spark.arrow import arrow_schema, to_arrow
from sparkdl.spark.inference import generation
from sparkdl.spark.profiling.holdout import TableSplit
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.fitted import FitRecord, FittedTable
from sparkdl.tabular.generators import GENERATORS
from sparkdl.tabular.planning.description import describe, treatments
from sparkdl.tabular.planning.plan import ColumnPlan
from sparkdl.tabular.privacy.policy import DEFAULT_MIN_SUBJECTS
from sparkdl.tabular.relations.context import is_added
from sparkdl.tabular.relations.sampling.flat import SubjectSampler
from sparkdl.tabular.rules import Derived
from sparkdl.tabular.sampling.conditions import Conditions
from sparkdl.tabular.sampling.sampler import TableSampler
from sparkdl.tabular.structs import NestingSampler
from sparkdl.train.history import History

if TYPE_CHECKING:
    from sparkdl.ml.database.model import DatabaseSynthesizerModel
    from sparkdl.tabular.report.report import TableReport

TIME_ZONE = "spark.sql.session.timeZone"
_RELATED = "related."
_MIN_REPORT_ROWS, _MAX_REPORT_ROWS, _REPORT_VALUES = 2000, 20_000, 1_000_000
_REPORTED_SETTINGS = ("subjectCol", "columns", "rules", "conditionCols", "maxIter", "maxEpochs", "maxTime")
_COUNTED_ROWS = (
    "This model was fitted by sparkdl 0.1.0, which counted rows and not people. If anyone has several rows, it may "
    "give away their details, and these checks would not show it. Fit it again."
)


class SynthesizerParams(TrainingParams, Persistent):
    """The settings of a table synthesizer and of its model."""

    method = Setting("autoregressive", one_of(*GENERATORS), "which generator to train")
    columns = Setting(
        None,
        instance(Mapping, "a dict"),
        "overrides the plan: a column's name to number, category, key, drop, public, or a kind of identifier, as email",
    )
    subjectCol = Setting(None, NAMES, "the column or columns that say whose a row is; by default, found from the data")
    minSubjects = Setting(DEFAULT_MIN_SUBJECTS, whole(1), "how many subjects must share a value before it is released")
    rules = Setting((), LIST, "AtMost, Combination and Derived, from sparkdl.tabular")
    conditionCols = Setting((), LIST, "columns on which sample(where=...) costs nothing, however rare the value")
    contextCols = Setting((), LIST, "columns that are given and never generated; impute then makes the others for them")
    findRules = Setting(True, FLAG, "whether to find the rules that the real rows follow, and keep them in samples")
    histories = Setting(True, FLAG, "where subjects have several rows, whether to make each one's rows together")
    optimizer = Setting(None, UPDATER, "by default, Adam with a rate that decays over the run")
    batchSize = Setting(256, whole(1), TrainingParams.batchSize.doc)


class TableSynthesizerModel(Model, SynthesizerParams):
    """Makes synthetic rows. `TableSynthesizer.fit` and `load` give one.

    Args:
        plan: What becomes of each column.
        record: The schema, and other facts of the fit.
        counts: The rows in each cell of each learnt column, end to end.
        groups: The group of each code of each learnt column, end to end.
        condition_codes: The combinations of codes that the condition columns may have.
        condition_counts: The rows of each.
        history: The losses of training.
        **generator: The state of the generator; and, as `related.NAME`, the contents of the model `related`.

    Attributes:
        schema: The schema of a sample.
        rows: How many rows the real table had.
        related: Where subjects have several rows, the model of them and their rows as two tables; otherwise `None`.
    """

    def __init__(
        self,
        *,
        plan: ColumnPlan,
        record: FitRecord,
        counts: np.ndarray,
        groups: np.ndarray,
        condition_codes: np.ndarray,
        condition_counts: np.ndarray,
        history: History,
        **generator: Any,
    ) -> None:
        super().__init__()
        self.schema = StructType.fromJson(json.loads(record.schema))
        self.rows = record.rows
        self._flat_schema = structs.flat_schema(self.schema)
        self._record = record
        self._history = history
        related = {
            name.removeprefix(_RELATED): generator.pop(name) for name in list(generator) if name.startswith(_RELATED)
        }
        self.related = _related_model(related)
        self._generator_state = generator
        derived = [rule.column for rule in plan.derived]
        self._sampled_schema = StructType([field for field in self.schema if field.name not in derived])
        encoding = TableEncoding(
            plan.encoders, plan.conditions, counts, plan.policy.min_subjects, context=plan.context_parts, groups=groups
        )
        self._table = FittedTable(
            plan,
            encoding,
            Conditions(condition_codes, condition_counts),
            GENERATORS[record.method](encoding, generator),
            arrow_schema(structs.flat_schema(self._sampled_schema)),
            record.seed,
        )

    def contents(self) -> dict[str, Any]:
        """The constructor's arguments, which is what is saved beside the settings."""
        table = self._table
        return {
            "plan": table.plan,
            "record": self._record,
            "counts": table.encoding.cell_rows,
            "groups": table.encoding.groups,
            "condition_codes": table.conditions.codes,
            "condition_counts": table.conditions.counts,
            "history": self._history,
            **self._generator_state,
            **{_RELATED + name: value for name, value in (self.related.contents() if self.related else {}).items()},
        }

    @property
    def table(self) -> FittedTable:
        """All that it takes to make rows without Spark."""
        return self._table

    @property
    def history(self) -> pa.Table:
        """The loss at each step of training."""
        return self._history.table()

    @property
    def plan(self) -> str:
        """What each column was taken to be and what becomes of it, and whose privacy counts."""
        return describe(self._table.plan, self._table.encoding, dict(self._record.column_types))

    def sample(
        self,
        n: int,
        seed: int | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        shares: Mapping[str, Mapping[Any, float]] | None = None,
        keyOffset: int = 0,
        numPartitions: int | None = None,
    ) -> DataFrame:
        """Make rows lazily on the executors. They do not depend on the partitions.

        Args:
            n: How many rows, exactly.
            seed: Decides the rows; by default, a new one each time.
            where: For some columns, a value, a list of values, or `{"min": ..., "max": ...}`. A timestamp that names
                no zone is in the session's.
            shares: To rebalance, the share of the rows that is to have each of some values of one column, such as
                `{"fraud": {True: 0.5}}`. Any other values share what is left.
            keyOffset: Give a second sample the size of the first, to keep keys unique across both.
            numPartitions: By default, a multiple of the cluster's cores.
        """
        sampler = self._checked_sampler(n, seed, where, keyOffset, shares)
        frame = generation.generated_frame(sampler, int(n), self._sampled_schema, numPartitions)
        return with_derived(frame, self.schema, self._table.plan.derived)

    def sample_arrow(
        self,
        n: int,
        seed: int | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        shares: Mapping[str, Mapping[Any, float]] | None = None,
        keyOffset: int = 0,
    ) -> pa.Table:
        """Make the rows that `sample` gives, in this process. Only a `Derived` column needs Spark, for its SQL.

        Args:
            n: How many rows.
            seed: Decides the rows; by default, a new one each time.
            where: As for `sample`. Without a session, a timestamp is in the zone of the session that fitted the model.
            shares: As for `sample`.
            keyOffset: As for `sample`.
        """
        if not self._table.plan.derived:
            blocks = self._checked_sampler(n, seed, where, keyOffset, shares).blocks(int(n))
            return pa.Table.from_batches(blocks, arrow_schema(self._sampled_schema))
        require(_session(), "this model has a Derived column, whose SQL needs Spark; start a SparkSession")
        return to_arrow(self.sample(n, seed, where=where, shares=shares, keyOffset=keyOffset))

    def impute(
        self,
        dataset: DataFrame,
        columns: str | Sequence[str] | None = None,
        *,
        redraw: str | Sequence[str] = (),
        seed: int = 0,
    ) -> DataFrame:
        """Fill in nulls and NaNs with values that are drawn to suit the rest of each row. It is lazy.

        Every other value stays as it is, so the result is real data and not a synthetic table. A learnt column that
        the frame lacks is added. Keys, made-up and derived columns are not filled.

        Args:
            dataset: Rows like those that the model was fitted on.
            columns: The columns to fill; by default, all learnt ones.
            redraw: Columns to draw afresh in every row, whether it has a value or not.
            seed: Decides the values, which do not depend on the partitions.
        """
        chosen, redrawn = ([each] if isinstance(each, str) else each for each in (columns, redraw))
        return impute(self._table, self._sampled_schema, dataset, chosen, redrawn or (), choose_seed(seed))

    def evaluate(
        self, dataset: DataFrame, target: str | None = None, seed: int = 0, *, name: str = "a DataFrame"
    ) -> TableReport:
        """Check a sample's privacy and its quality against the table that was fitted.

        Args:
            dataset: That table. The same subjects are held out as in training.
            target: A column for the measure of utility to predict.
            seed: Decides the sample.
            name: What the report calls the table.
        """
        return self.report_on(dataset, self.sampler(seed).table, self._flat_schema.names, target, name)

    def report_on(
        self,
        dataset: DataFrame,
        make_rows: Callable[[int], pa.Table],
        names: Sequence[str],
        target: str | None,
        name: str,
    ) -> TableReport:
        """As `evaluate`, for rows that are made in another way.

        Args:
            dataset: The table that was fitted.
            make_rows: Gives at most so many synthetic rows.
            names: The columns to compare.
            target: A column for the measure of utility to predict.
            name: What the report calls the table.
        """
        from sparkdl.tabular.report import builder  # It needs scikit-learn, which executors need not have.

        plan, encoding = self._table.plan, self._table.encoding
        if target is not None:
            require_known("target", target, plan.learnt_names)
        rows = int(np.clip(_REPORT_VALUES // len(self._flat_schema), _MIN_REPORT_ROWS, _MAX_REPORT_ROWS))
        real = self._split(dataset).collect_samples(
            arrow_schema(StructType([self._flat_schema[each] for each in names])), rows
        )
        require(len(real.trained.table) > 3, "evaluate needs the table that the model was fitted on")
        context = builder.ReportContext(
            name,
            self.rows,
            self._reported_settings(),
            [
                each
                for each in treatments(plan, encoding, dict(self._record.column_types))
                if each.name in names or not is_added(each.name)
            ],
            caveats=[] if self._record.counted_subjects else [_COUNTED_ROWS],
            time_zone=self._record.time_zone,
        )
        with threadpool_limits(1):  # On a busy host, the trees' spinning threads take minutes in place of seconds.
            synthetic = make_rows(len(real.trained.table))
            return builder.make_report(plan, real, synthetic, target, context)

    def sampler(
        self,
        seed: int | None,
        where: Mapping[str, Any] | None = None,
        key_offset: int = 0,
        shares: Mapping[str, Mapping[Any, float]] | None = None,
    ) -> TableSampler:
        """The maker of a sample's blocks, for a `seed`, a `where`, a `key_offset` and `shares` as in `sample`."""
        session = _session() if where or shares else None
        time_zone = session.conf.get(TIME_ZONE) if session else None
        sampler = self._table.sampler(choose_seed(seed), where, time_zone or self._record.time_zone, key_offset, shares)
        if not self.related:
            return sampler
        if where or shares:  # Rows are then chosen one by one, and two of one subject would contradict each other.
            return dataclasses.replace(sampler, has_lone_rows=True)
        return SubjectSampler.of(sampler, self.related.database)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        """As a pipeline's stage: a synthetic table with as many rows, which have nothing to do with the given ones.

        To keep those and fill in their nulls, call `impute`.
        """
        return self.sample(dataset.count(), self._record.seed)

    def _checked_sampler(
        self,
        n: int,
        seed: int | None,
        where: Mapping[str, Any] | None,
        key_offset: int,
        shares: Mapping[str, Mapping[Any, float]] | None,
    ) -> BlockSampler:
        sampler = self.sampler(seed, where, check_count(key_offset), shares)
        sampler.check_capacity(check_count(n))
        sampler.acceptance()  # It raises if too few rows pass for sampling to finish.
        if structs.has_structs(self._sampled_schema):
            return NestingSampler(sampler, arrow_schema(self._sampled_schema))
        return sampler

    def subject_frame(self, dataset: DataFrame) -> DataFrame:
        """The model's columns of a `dataset`, and then any dropped ones that say whose the rows are."""
        subjects, names = self._table.plan.policy.subjects, self._flat_schema.names
        dataset = structs.flatten(dataset)
        if subjects.key and subjects.have_several_rows:
            names = list(dict.fromkeys([*names, *subjects.key.columns, *subjects.key.fallbacks]))
        return dataset.select(*(columns.column(columns.field(dataset, name).name) for name in names)).toDF(*names)

    def _split(self, dataset: DataFrame) -> TableSplit:
        """The split of training."""
        subjects = self._table.plan.policy.subjects
        return TableSplit(self.subject_frame(dataset), subjects, self._record.seed, self._flat_schema.names)

    def _reported_settings(self) -> dict[str, str]:
        always = {"method": self._record.method, "minSubjects": self["minSubjects"], "seed": self._record.seed}
        given = {name: self[name] for name in _REPORTED_SETTINGS if self[name]}
        return {name: str(value) for name, value in (always | given).items()}


def with_derived(frame: DataFrame, schema: StructType, rules: Sequence[Derived]) -> DataFrame:
    """Add the columns that some `rules` derive to a `frame`, and put all in the order of the whole `schema`."""
    for rule in rules:
        field = schema[rule.column]
        frame = frame.withColumn(rule.column, F.expr(rule.expression).cast(field.dataType))
        if field.metadata:
            frame = frame.withMetadata(rule.column, field.metadata)
    return frame.select(*map(columns.column, schema.names)) if rules else frame


def _related_model(contents: Mapping[str, Any]) -> DatabaseSynthesizerModel | None:
    from sparkdl.ml.database.model import DatabaseSynthesizerModel  # which imports this module

    return DatabaseSynthesizerModel(**contents) if contents else None


def _session() -> SparkSession | None:
    """The session that `sample` would use, on any thread."""
    try:
        return SparkSession.active()
    except PySparkException:
        return None
