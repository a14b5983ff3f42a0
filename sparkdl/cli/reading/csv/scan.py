"""The first pass over CSV files: it profiles their columns, and finds what is wrong with their rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.cli.reading.csv import quotes
from sparkdl.cli.reading.csv.footer import MOST_FOOTER_ROWS, FirstColumn, LastRow
from sparkdl.cli.reading.csv.rows import CsvLayout, CsvTable, RowFilter, split_by_file
from sparkdl.cli.reading.text.notation import as_mask
from sparkdl.cli.reading.text.profile import TextProfile, add_batch
from sparkdl.spark.tasks import join_batches


@dataclass
class FileScan:
    """What the first pass found in one file. Rows count from 1, at the first row of data.

    Args:
        file: Its URI, as Spark gives it.
        layout_index: The index of its layout.
        row_count: How many rows were taken as data.
        ragged_count: How many of those have more or fewer cells than the header.
        first_ragged_row: The first of them.
        first_column: What the data in its first column is like.
        held_rows: Its last rows, if they may be notes or totals. They are not yet counted or profiled.
        header_is_data: Whether the cells of a doubtful header recur below it.
        header_was_found: False if Spark's parser did not have the header where the driver saw it.
        may_have_unclosed_quote: Whether a cell looks like the work of one, so that the file must be parsed strictly.
        first_joined_row: The first row with a cell that holds whole rows of the table.
    """

    file: str
    layout_index: int
    row_count: int = 0
    ragged_count: int = 0
    first_ragged_row: int | None = None
    first_column: FirstColumn = field(default_factory=FirstColumn)
    held_rows: pa.RecordBatch | None = None
    header_is_data: bool = False
    header_was_found: bool = True
    may_have_unclosed_quote: bool = False
    first_joined_row: int | None = None

    def count_as_data(self, rows: pa.RecordBatch) -> None:
        """Count rows that are known to be data.

        Args:
            rows: What `RowFilter.data_rows` returned, or a part of it.
        """
        self.row_count += len(rows)
        self.first_column.add(rows[0])
        ragged_rows = rows["row"].filter(rows["ragged"].is_valid())
        self.ragged_count += len(ragged_rows)
        if len(ragged_rows) and self.first_ragged_row is None:
            self.first_ragged_row = ragged_rows[0].as_py()


@dataclass
class TableScan:
    """What the first pass found in some files.

    Args:
        profiles: The profile of each of the table's columns, by its position.
        files: The findings for each file.
    """

    profiles: dict[int, TextProfile]
    files: list[FileScan]

    def merge(self, later: TableScan) -> None:
        """Take in the findings of another partition.

        Args:
            later: Its findings.
        """
        for position, profile in later.profiles.items():
            self.profiles[position].merge(profile)
        self.files += later.files


def scan_partition(table: CsvTable, batches: Iterable[pa.RecordBatch]) -> TableScan:
    """Go through the files of one partition. This runs on the executors.

    Args:
        table: What is known of the input.
        batches: The partition's parsed batches.
    """
    column_count = len(table.positions[0]) + len(table.partitions)
    scan = TableScan({position: TextProfile() for position in range(column_count)}, [])

    def data_rows() -> Iterator[pa.RecordBatch]:
        for file, layout_index, pieces in split_by_file(batches):
            scan.files.append(FileScan(file, layout_index))
            for rows in _scan_file(scan.files[-1], table.layouts[layout_index], pieces):
                yield table.arrange(rows, layout_index)

    for batch in join_batches(data_rows()):
        add_batch(scan.profiles, batch)
    return scan


def _scan_file(found: FileScan, layout: CsvLayout, pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the rows that are surely data, and note everything else in `found`."""
    row_filter = RowFilter(layout)
    last_row_may_hold_rows = False
    for rows in map(row_filter.data_rows, pieces):
        if not len(rows):
            continue
        last_row_may_hold_rows = _look_for_stray_quotes(found, layout, rows)
        if layout.header.may_be_data:
            found.header_is_data = found.header_is_data or _holds_own_name(rows, layout)
        if found.held_rows is not None:
            rows = pa.concat_batches([found.held_rows, rows])
        data_count = _rows_before_possible_footer(rows, len(layout.header.names))
        # Taking the rows copies them. A slice would carry the whole batch with it to the driver.
        found.held_rows = rows.take(np.arange(data_count, len(rows))) if data_count < len(rows) else None
        found.count_as_data(rows.slice(0, data_count))
        yield rows.slice(0, data_count)
    # A quote that is never closed runs to the end of the file.
    found.may_have_unclosed_quote |= last_row_may_hold_rows
    found.header_is_data |= layout.header.may_be_data and row_filter.header_recurs
    found.header_was_found = row_filter.header_was_found


def _look_for_stray_quotes(found: FileScan, layout: CsvLayout, rows: pa.RecordBatch) -> bool:
    """Note the cells that stray quotes may have made. Return whether the last of these rows has one."""
    delimiter, width = layout.dialect.delimiter, len(layout.header.names)
    is_in_last_row = False
    for position in range(width):
        cells = rows[position]
        if not quotes.has_line_breaks(cells):
            continue
        is_suspect = quotes.may_hold_rows(cells, delimiter, width)
        is_in_last_row = is_in_last_row or bool(is_suspect[-1])
        suspects, numbers = cells.filter(is_suspect), rows["row"].filter(is_suspect)
        # When a later quote in the middle of some text ends the cell, Spark keeps the opening quote in it.
        found.may_have_unclosed_quote |= bool(as_mask(pc.starts_with(suspects, '"')).any())
        if found.first_joined_row is None:
            found.first_joined_row = quotes.first_joined_row(suspects, numbers, layout, position)
    return is_in_last_row


def _holds_own_name(rows: pa.RecordBatch, layout: CsvLayout) -> bool:
    names = enumerate(layout.header.names)
    return any(name and pc.any(pc.equal(rows[position], name)).as_py() for position, name in names)


def _rows_before_possible_footer(rows: pa.RecordBatch, width: int) -> int:
    count = len(rows)
    while count > max(0, len(rows) - MOST_FOOTER_ROWS) and LastRow.at(rows, count - 1, width).may_be_footer:
        count -= 1
    return count
