"""The table synthesizer: plan, encode, and train one of the generators."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pyspark.errors import AnalysisException, ParseException
from pyspark.ml import Estimator
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkdl import optim, spark, train
from sparkdl.errors import ConfigError, DataError, require, require_known
from sparkdl.ml.fitting import ENDLESS, Fitting, fitting
from sparkdl.ml.params import keyword_settings
from sparkdl.ml.synthesizer_model import TIME_ZONE, SynthesizerParams, TableSynthesizerModel, with_derived
from sparkdl.spark import columns, structs
from sparkdl.spark.arrow import arrow_schema
from sparkdl.spark.profiling.source import SparkTableSource
from sparkdl.tabular.fitted import FitRecord
from sparkdl.tabular.generators import GENERATORS, TrainingData
from sparkdl.tabular.parts.constraints import Together
from sparkdl.tabular.planning.counting import TableInput
from sparkdl.tabular.planning.description import describe, warnings_about
from sparkdl.tabular.planning.plan import ColumnPlan
from sparkdl.tabular.planning.planner import make_plan
from sparkdl.tabular.planning.request import PlanRequest, Role
from sparkdl.tabular.rules import Derived, Rule

_TIME_TYPES = T.DateType, T.TimestampType, T.TimestampNTZType, T.DayTimeIntervalType
_SUPPORTED_TYPES = T.NumericType, T.StringType, T.BooleanType, T.NullType, *_TIME_TYPES
_OWN_METADATA = "sparkdl."  # starts the keys that say how a column was written, such as its currency
_NOTABLE_ACCEPTANCE = 0.99

log = logging.getLogger("sparkdl")


class TableSynthesizer(Estimator, SynthesizerParams):
    """Learns a table, to sample rows with the same schema that give none of its people away.

    Columns that identify people are found and made up, and every other value is released only if enough people share
    it. docs/tables.md and docs/privacy.md say more.
    """

    @keyword_settings
    def __init__(
        self,
        *,
        method: str = "autoregressive",
        columns: Mapping[str, str] | None = None,
        subjectCol: str | Sequence[str] | None = None,
        minSubjects: int = 5,
        rules: Sequence[Rule] = (),
        conditionCols: Sequence[str] = (),
        contextCols: Sequence[str] = (),
        findRules: bool = True,
        histories: bool = True,
        optimizer: optim.Updater | None = None,
        maxIter: int | None = None,
        maxEpochs: float | None = None,
        maxTime: float | None = None,
        batchSize: int = 256,
        numWorkers: int | None = None,
        seed: int = 0,
        exchange: str = "resident",
        checkpointDir: str | os.PathLike[str] | None = None,
        checkpointInterval: int | None = None,
        resume: str = "strict",
        callbacks: Sequence[train.Callback] = (),
    ) -> None:
        super().__init__()

    def checked(self, dataset: DataFrame) -> DataFrame:
        """Check the settings against the schema of a `dataset`, and return it without its dropped columns.

        Each field of a struct becomes a column, such as `address.city`. No row is read.
        """
        columns.check_frame(dataset)
        request, nested = self._request(dataset), dataset
        dropped = request.with_role(Role.DROP)
        dataset = structs.flatten(nested, whole=dropped)
        for name in (*request.roles, *request.subject_columns):
            require_known("column", name, dataset.columns)
        name_counts = collections.Counter(name.lower() for name in dataset.columns)
        for name in dataset.columns:
            if name_counts[name.lower()] > 1:
                raise DataError(f"several columns are named {name!r}, letter case aside; rename all but one")
        schema = structs.nested_like(
            nested.schema, T.StructType([each for each in dataset.schema if each.name not in dropped])
        )
        frame = dataset.select(*map(columns.column, structs.flat_schema(schema).names))
        for field in frame.schema:
            if not isinstance(field.dataType, _SUPPORTED_TYPES):
                raise DataError(
                    f"column {field.name!r} is {field.dataType.simpleString()}, which cannot be synthesized. "
                    f"Turn it into plain columns, or leave it out with columns={{{field.name!r}: 'drop'}}"
                )
        for name in request.subject_columns:
            is_plain = isinstance(dataset.schema[name].dataType, _SUPPORTED_TYPES)
            require(is_plain, f"the subjectCol {name!r} must be of a plain type; cast it to a string")
        request.check(arrow_schema(frame.schema))
        for name in request.derived:
            require(name in schema.names, f"{name!r} is inside a struct, and only a column of its own can be Derived")
        try:
            others = [columns.column(name) for name in schema.names if name not in request.derived]
            _ = with_derived(nested.select(*others), schema, request.rules_of(Derived)).schema
        except (AnalysisException, ParseException) as error:
            raise ConfigError(f"a Derived expression is wrong: {str(error).strip().splitlines()[0]}") from None
        return frame

    def plan(self, dataset: DataFrame) -> str:
        """The column plan that `fit` would use for a `dataset`, without training."""
        with self._reading(dataset) as (fit, table, record):
            encoding = table.encoding(fit.dataset.statistics(table))
            return describe(table.plan, encoding, dict(record.column_types))

    def _fit(self, dataset: DataFrame) -> TableSynthesizerModel:
        with self._reading(dataset) as reading:
            run = _Run(self, *reading)
            if run.has_checkpoints_of_another_run() and not self["contextCols"]:
                with self._reading(dataset, as_format_1=True) as earlier_reading:
                    earlier_run = _Run(self, *earlier_reading, as_format_1=True)
                    if not earlier_run.has_checkpoints_of_another_run():
                        return earlier_run.complete()
            model = run.complete()
        if self["histories"] and run.plan.policy.subjects.have_several_rows and not self["contextCols"]:
            from sparkdl.ml.database.flat import learn_histories  # which imports this module

            log.info("subjects have several rows, so they and their rows are also learnt as two related tables")
            model.related = learn_histories(
                self, model.subject_frame(dataset), structs.flat_schema(model.schema).names, run.plan
            )
        return model

    def _request(self, dataset: DataFrame) -> PlanRequest:
        subject = self["subjectCol"] or ()
        subject_columns = (subject,) if isinstance(subject, str) else tuple(subject)
        roles = self["columns"] or {}
        return PlanRequest(
            roles,
            self["rules"],
            self["conditionCols"],
            subject_columns,
            self["minSubjects"],
            context=self["contextCols"],
            finds_rules=self["findRules"],
            time_zone=dataset.sparkSession.conf.get(TIME_ZONE) or "UTC",
        )

    @contextlib.contextmanager
    def _reading(
        self, dataset: DataFrame, as_format_1: bool = False
    ) -> Iterator[tuple[Fitting, TableInput, FitRecord]]:
        """Plan the table, and read its rows for training."""
        kept, request = self.checked(dataset), self._request(dataset)
        spark.check_cluster(dataset.sparkSession, self["numWorkers"], self["exchange"])
        real_schema, dataset = dataset.schema, structs.flatten(dataset, whole=request.with_role(Role.DROP))
        # Dropping people's names does not make their rows anyone else's, so the policy still reads them.
        examined = [
            field.name
            for field in dataset.schema
            if field.name in (*kept.columns, *request.subject_columns)
            or isinstance(field.dataType, T.StringType | T.NumericType)
        ]
        source = SparkTableSource(dataset.select(*map(columns.column, examined)), self["seed"], kept.columns)
        log.info("profiling %s rows of %d columns", f"{source.rows:,}", len(kept.columns))
        plan = make_plan(source, dataclasses.replace(request, as_format_1=as_format_1))
        record = FitRecord(
            schema=structs.nested_like(real_schema, _sample_schema(kept.schema, plan)).json(),
            rows=source.rows,
            seed=self["seed"],
            method=self["method"],
            time_zone=request.time_zone,
            column_types=tuple(dataset.dtypes),
        )
        split, table = source.split(plan.policy.subjects), TableInput(plan, examined)
        with fitting(self, split.frame, split.sources(), [table], split.is_held_out) as fit:
            yield fit, table, record


class _Run:
    """The training of one generator, on a table that has been planned and read."""

    def __init__(
        self, params: TableSynthesizer, fit: Fitting, table: TableInput, record: FitRecord, as_format_1: bool = False
    ) -> None:
        self.fit, self.plan, self.record = fit, table.plan, record
        counts = fit.dataset.statistics(table)
        self.encoding = table.encoding(counts)
        self.conditions = table.conditions(counts, self.encoding)

        generator = GENERATORS[record.method]
        default_steps = generator.default_steps(self.encoding.rows, as_format_1)
        self.steps = fit.steps(default_steps, generator.steps_a_batch)
        if self.steps == ENDLESS:  # A time limit only cuts the run short: longer is not better here.
            self.steps = default_steps
        sample = self.encoding.to_codes(np.unique(counts.sample, axis=0))
        data = TrainingData(self.encoding, self.conditions, sample, fit.dataset.held_out_rows > 0, as_format_1)
        self.training = generator.training(data, params["optimizer"], self.steps, params["seed"])

    def has_checkpoints_of_another_run(self) -> bool:
        return self.fit.has_checkpoints_of_another_run(self.training.task)

    def complete(self) -> TableSynthesizerModel:
        log.info("column plan:\n%s", describe(self.plan, self.encoding, dict(self.record.column_types)))
        for warning in warnings_about(self.plan, self.encoding):
            log.warning("%s", warning)
        model = self.fit.run(self.training.task, self.steps, self._build_model, self.training.validation)
        if not self.plan.context and (acceptance := model.sampler(0).acceptance()) < _NOTABLE_ACCEPTANCE:
            log.info("the rules reject %.1f%% of generated rows", 100 * (1 - acceptance))
        return model

    def _build_model(self, progress: train.Progress) -> TableSynthesizerModel:
        return TableSynthesizerModel(
            plan=self.plan,
            record=self.record,
            counts=self.encoding.cell_rows,
            groups=self.encoding.groups,
            condition_codes=self.conditions.codes,
            condition_counts=self.conditions.counts,
            history=progress.history,
            **self.training.saved_state(progress),
        )


def _sample_schema(real: T.StructType, plan: ColumnPlan) -> T.StructType:
    """Others' metadata is left behind: that of a StringIndexer's output lists every value, however rare."""
    fields = []
    combined = {
        rule.column
        for rule in plan.layout.constraints
        if isinstance(rule, Together) and rule.is_strict and rule.stand_in is None
    }
    for field in real:
        metadata = {key: value for key, value in field.metadata.items() if key.startswith(_OWN_METADATA)}
        may_be_withheld = plan.policy.counting_column(field.name) is not None or field.name in combined
        fields.append(T.StructField(field.name, field.dataType, field.nullable or may_be_withheld, metadata))
    return T.StructType(fields)
