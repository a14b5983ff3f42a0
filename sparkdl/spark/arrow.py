"""Between Spark's frames and Arrow's tables, alike in Spark 3.5 and 4."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, DayTimeIntervalType, StructType, TimestampType

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_MAX_INTERVAL_ROWS = 3900  # within the first capacity of an Arrow vector in Java


def by_position(frame: DataFrame) -> DataFrame:
    """The `frame` with its columns named c0, c1 and so on, since `mapInArrow` cannot take a name with a dot."""
    return frame.toDF(*(f"c{n}" for n in range(len(frame.columns))))


def arrow_schema(schema: StructType) -> pa.Schema:
    """The Arrow schema for a Spark `schema`, with timestamps in UTC whatever the session's zone."""
    return pa.schema((field.name, _arrow_type(field.dataType)) for field in schema)


def _arrow_type(spark_type: DataType) -> pa.DataType:
    return pa.timestamp("us", "UTC") if isinstance(spark_type, TimestampType) else to_arrow_type(spark_type)


def make_room_for_intervals(frame: DataFrame) -> None:
    """Spark 3.5 fails on a long Arrow batch of intervals, so lower its session's limit if a `frame` has any."""
    spark = frame.sparkSession
    has_intervals = any(isinstance(field.dataType, DayTimeIntervalType) for field in frame.schema)
    if has_intervals and spark.version.startswith("3."):
        rows = int(spark.conf.get(_BATCH_ROWS) or 0)
        if not 0 < rows <= _MAX_INTERVAL_ROWS:
            spark.conf.set(_BATCH_ROWS, str(_MAX_INTERVAL_ROWS))


def to_arrow(frame: DataFrame) -> pa.Table:
    """Collect a `frame` as an Arrow table. `DataFrame.toArrow` came with Spark 4; this is what it calls."""
    make_room_for_intervals(frame)
    schema = arrow_schema(frame.schema)
    if hasattr(type(frame), "_to_table"):  # over Spark Connect
        return frame._to_table()[0].rename_columns(schema.names).cast(schema)  # type: ignore[operator]
    batches = frame._collect_as_arrow()  # type: ignore[operator]
    return pa.Table.from_batches(batches).cast(schema) if batches else schema.empty_table()
