"""Read CSV files: one pass to check their rows and find the columns' types, then a lazy frame of typed rows."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkdl.cli.reading.csv.dialect import MOST_CHARACTERS
from sparkdl.cli.reading.csv.footer import LastRow, footer_length
from sparkdl.cli.reading.csv.header import first_row_is_data
from sparkdl.cli.reading.csv.parsing import CsvFiles
from sparkdl.cli.reading.csv.scan import FileScan, TableScan, scan_partition
from sparkdl.cli.reading.files.selection import InputFiles, some_of
from sparkdl.cli.reading.options import Input
from sparkdl.cli.reading.text.conversion import ColumnType, ParsedColumn
from sparkdl.cli.reading.text.inference import TypeInference, prevailing_notation
from sparkdl.cli.reading.text.passes import summarize_partitions, typed_frame
from sparkdl.cli.reading.text.profile import RowPlace, add_batch
from sparkdl.errors import DataError, require_known
from sparkdl.spark.arrow import by_position
from sparkdl.spark.errors import SPARK_ERRORS
from sparkdl.spark.tasks import join_batches

log = logging.getLogger("sparkdl")


def read_csv(spark: SparkSession, inputs: InputFiles, source: Input) -> DataFrame:
    """Read CSV files as one table, with the columns of the first.

    Args:
        spark: The session.
        inputs: The files.
        source: The user's options.

    Raises:
        DataError: If a file is broken or ambiguous. The message names the row, but not what it holds.
    """
    return _CsvReader(CsvFiles(spark, inputs, source), source).read()


class _CsvReader:
    def __init__(self, files: CsvFiles, source: Input) -> None:
        self._files = files
        self._source = source
        self._table = files.table
        self._names = [*files.names, *files.table.partitions]
        self._parsed = files.parse()

    def read(self) -> DataFrame:
        for name in self._source.text_columns:
            require_known("column in input.text_columns", name, self._names)
        scan = self._scan()
        self._check_quotes_and_headers(scan.files)
        footers = self._split_off_footers(scan)
        self._check_row_widths(scan.files)

        profiles = dict(zip(self._names, scan.profiles.values()))
        first_layout = self._table.layouts[0]
        inference = TypeInference(profiles, self._source, first_layout.dialect.delimiter, self._describe)
        column_types = inference.column_types()
        # A separator at the end of each row makes a column with no name and no values.
        unnamed = [name for name, given in zip(self._names, first_layout.header.names) if not given]
        left_out = [name for name in unnamed if not profiles[name].values and profiles[name].missing_words <= {""}]

        row_counts = {found.file: found.row_count for found in scan.files if found.file in footers}
        to_rows = functools.partial(self._table.data_rows, row_counts)
        fields = [T.StructField(name, T.StringType()) for name in self._names]
        frame = typed_frame(self._parsed, to_rows, fields, column_types, left_out)
        self._check_totals(frame, scan, footers, column_types)
        self._report_footers(scan.files, footers)
        return frame

    def _describe(self, place: RowPlace) -> str:
        return f"row {place.number:,} of {self._files.paths.printable(place.file)}"

    def _scan(self) -> TableScan:
        try:
            scan, *others = summarize_partitions(self._parsed, functools.partial(scan_partition, self._table))
        except SPARK_ERRORS as error:
            if "TextParsingException" not in str(error):
                raise
            raise self._explain_parser_failure() from None  # the parser's own message quotes the row
        for other in others:
            scan.merge(other)
        return scan

    def _explain_parser_failure(self) -> DataError:
        try:
            self._files.check_quotes()
        except DataError as unclosed_quote:
            return unclosed_quote
        except SPARK_ERRORS:
            pass  # even the lines cannot be read, for one of the reasons below
        return DataError(
            f"{self._source.path} has a line of over {MOST_CHARACTERS:,} characters, "
            "or a compressed file that is cut short"
        )

    def _check_quotes_and_headers(self, scans: Sequence[FileScan]) -> None:
        paths = self._files.paths
        self._files.check_quotes([paths.original(found.file) for found in scans if found.may_have_unclosed_quote])
        for found in scans:
            if found.first_joined_row and not self._source.multiline:
                raise DataError(
                    f"{self._describe(RowPlace(found.file, found.first_joined_row))} has a cell that holds whole rows "
                    "of the table, as happens between two stray quotes. Mend them; or, if the cell is meant so, "
                    "pass --set input.multiline=true"
                )
            if not found.header_was_found:
                raise DataError(
                    f"the rows at the top of {paths.printable(found.file)} can be split in two ways, because of a "
                    "stray quote or mixed line endings. Save the file again, without the titles above its header"
                )
            if found.header_is_data:
                raise first_row_is_data(paths.printable(found.file))

    def _split_off_footers(self, scan: TableScan) -> dict[str, list[LastRow]]:
        """Decide on the rows that were held back. Count those that are data, and return the others by their file."""
        footers, late_data = {}, []
        for found in scan.files:
            if found.held_rows is None:
                continue
            held = [LastRow.at(found.held_rows, index, len(self._files.names)) for index in range(len(found.held_rows))]
            data_count = len(held)
            if self._source.footer:
                data_count -= footer_length(held, found.first_column, self._starts_with_text(scan, found))
            if data_count < len(held):
                footers[found.file] = held[data_count:]
            data_rows = found.held_rows.slice(0, data_count)
            found.count_as_data(data_rows)
            late_data.append(self._table.arrange(data_rows, found.layout_index))
        for batch in join_batches(late_data):
            add_batch(scan.profiles, batch)
        return footers

    def _starts_with_text(self, scan: TableScan, found: FileScan) -> bool:
        first_column = self._table.positions[found.layout_index].index(0)
        return prevailing_notation(scan.profiles[first_column]) is None

    def _check_row_widths(self, scans: Sequence[FileScan]) -> None:
        for found in scans:
            if found.first_ragged_row:
                more = sum(each.ragged_count for each in scans) - 1
                others = f", as do {more:,} more" if more else ""
                delimiter = self._table.layouts[found.layout_index].dialect.delimiter
                raise DataError(
                    f"{self._describe(RowPlace(found.file, found.first_ragged_row))} has more or fewer cells than the "
                    f"header{others}. Mend or remove it; a cell that holds {delimiter!r} needs quotes, and a quote "
                    "must be closed"
                )
        if not any(found.row_count for found in scans):
            raise DataError(f"{self._source.path} has no rows")

    def _check_totals(
        self,
        frame: DataFrame,
        scan: TableScan,
        footers: Mapping[str, Sequence[LastRow]],
        column_types: Mapping[str, ColumnType],
    ) -> None:
        """Among names, "Total" may be one more name. So there it must hold a column's sum, which takes a job."""
        totals: list[dict[str, str]] = []
        doubtful: RowPlace | None = None
        for found in scan.files:
            rows = [(index, row) for index, row in enumerate(footers.get(found.file, ())) if row.is_named_total]
            if rows:
                index, row = rows[-1]
                positions = self._table.positions[found.layout_index]
                totals.append({name: row.cells[position] for name, position in zip(self._names, positions)})
                if self._starts_with_text(scan, found):
                    doubtful = doubtful or RowPlace(found.file, found.row_count + index + 1)
        if doubtful and not _adds_up(frame, totals, column_types):
            raise DataError(
                f"{self._describe(doubtful)} is named like a row of totals, but holds no column's sum. "
                "Remove it; or, if it is data, pass --set input.footer=false"
            )

    def _report_footers(self, scans: Sequence[FileScan], footers: Mapping[str, Sequence[LastRow]]) -> None:
        places = [RowPlace(found.file, found.row_count + 1) for found in scans if found.file in footers]
        if places:
            log.warning(
                "notes or totals under the table are left out, from %s. To keep them, pass --set input.footer=false",
                some_of([self._describe(place) for place in places]),
            )


def _adds_up(frame: DataFrame, totals: Sequence[Mapping[str, str]], column_types: Mapping[str, ColumnType]) -> bool:
    """Tell whether, in some column, the files' totals add up to the sum of the data."""
    claimed: dict[int, float] = {}
    for position, field in enumerate(frame.schema):
        column_type = column_types[field.name]
        if isinstance(column_type, ParsedColumn) and isinstance(field.dataType, T.NumericType):
            cells = pa.array([row.get(field.name, "") for row in totals])
            if column_type.notation.matches(cells).all():
                claimed[position] = sum(column_type.notation.parse(cells, pa.float64()).to_pylist())
    if not claimed:
        return False
    (sums,) = by_position(frame).select([F.sum(F.col(f"c{position}").cast("double")) for position in claimed]).collect()
    return any(total and math.isclose(total, actual, rel_tol=1e-4) for total, actual in zip(claimed.values(), sums))
