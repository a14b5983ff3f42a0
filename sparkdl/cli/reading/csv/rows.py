"""From what Spark's CSV parser gives to the rows of the table. This runs on the executors, in both passes.

Spark parses each file in one piece and in order, so the rows above the data can be dropped by their position. That
lets any number of files, each with its own title, share one scan.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.cli.reading.csv.dialect import BLANKS, Dialect
from sparkdl.cli.reading.csv.header import Header
from sparkdl.cli.reading.files.partitions import partition_columns
from sparkdl.cli.reading.text.notation import as_mask
from sparkdl.spark.tasks import join_batches

_CONVERTED_BYTES = 1 << 20  # the rows of small files are converted together, up to this size


@dataclass(frozen=True)
class CsvLayout:
    """What some files have in common, so that Spark can parse them together.

    Args:
        dialect: How their cells and rows are separated.
        header: What stands above their data.
        keeps_empty_text: Whether `""` is empty text. Where cells are quoted without need, it may as well be a null.
        pads_cells: Whether a blank follows each separator.
    """

    dialect: Dialect
    header: Header
    keeps_empty_text: bool = False
    pads_cells: bool = False


@dataclass(frozen=True)
class CsvTable:
    """What the executors must know of the input.

    The parsed batches have the columns `c0`, `c1` and so on for the cells, `ragged` for the text of a row with more or
    fewer cells than the header, `file`, and `layout`, which is an index into `layouts`.

    Args:
        layouts: The distinct layouts of the files.
        positions: For each layout, where each of the table's columns stands in its files.
        partitions: The names of the columns that folders give.
    """

    layouts: Sequence[CsvLayout]
    positions: Sequence[Sequence[int]]
    partitions: Sequence[str]

    def arrange(self, rows: pa.RecordBatch, layout_index: int) -> pa.RecordBatch:
        """Put one file's rows into the table's order of columns, followed by the partitions, `file` and `row`.

        Args:
            rows: What `RowFilter.data_rows` returned.
            layout_index: The index of the file's layout.
        """
        columns = [rows[position] for position in self.positions[layout_index]]
        columns += partition_columns(self.partitions, rows["file"])
        names = [f"c{position}" for position in range(len(columns))]
        return pa.record_batch([*columns, rows["file"], rows["row"]], [*names, "file", "row"])

    def data_rows(self, row_counts: Mapping[str, int], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Return the table's rows, arranged.

        Args:
            row_counts: For each file that ends in notes or totals, how many rows of data come before them.
            batches: A partition's parsed batches.
        """
        return join_batches(self._rows_of_each_file(row_counts, batches), _CONVERTED_BYTES)

    def _rows_of_each_file(
        self, row_counts: Mapping[str, int], batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        for file, layout_index, pieces in split_by_file(batches):
            row_filter = RowFilter(self.layouts[layout_index])
            for rows in map(row_filter.data_rows, pieces):
                if file in row_counts:
                    rows = rows.filter(pc.less_equal(rows["row"], row_counts[file]))
                yield self.arrange(rows, layout_index)


class RowFilter:
    """Drops one file's titles, header and empty rows, and numbers the rest.

    Args:
        layout: The file's layout.

    Attributes:
        header_recurs: Whether a row below the header was the same as it, as happens where files were joined.
        header_was_found: False if Spark's parser did not have the header where the driver saw it.
    """

    def __init__(self, layout: CsvLayout) -> None:
        self._header = layout.header
        self._keeps_empty_text = layout.keeps_empty_text
        self._width = len(layout.header.names)
        self._row_blanks = BLANKS + layout.dialect.delimiter + '"'
        self._rows_above_data: list[tuple[tuple[str, ...], bool]] = []
        self._data_row_count = 0
        self._last_row_was_empty = False
        self.header_recurs = False
        self.header_was_found = True

    def data_rows(self, piece: pa.RecordBatch) -> pa.RecordBatch:
        """Filter the file's next rows.

        Args:
            piece: Parsed rows, of this file only.

        Returns:
            Those that are data, or may be, with two more columns: `row` counts them from 1, and `follows_empty_row`.
        """
        is_empty = self._are_empty(piece)
        is_nulls = self._are_rows_of_nulls(piece, is_empty)
        keep = ~is_empty | is_nulls | self._hold_empty_text(piece, is_empty)
        self._drop_rows_above_data(piece, is_empty, keep)
        self._drop_repeated_headers(piece, keep)
        follows_empty_row = np.concatenate([[self._last_row_was_empty], is_empty[:-1]])
        self._last_row_was_empty = bool(is_empty[-1])

        piece = self._with_nulls(piece, is_nulls)
        rows = piece if keep.all() else piece.filter(keep)
        numbers = self._data_row_count + 1 + np.arange(len(rows))
        self._data_row_count += len(rows)
        rows = rows.append_column("row", pa.array(numbers))
        return rows.append_column("follows_empty_row", pa.array(follows_empty_row[keep]))

    def _are_empty(self, piece: pa.RecordBatch) -> np.ndarray:
        is_empty = self._rows_with(piece, [""] * self._width)
        if is_empty.any():  # a ragged row may have something beyond the last column
            beyond = pc.utf8_trim(piece["ragged"], self._row_blanks)
            is_empty &= ~as_mask(pc.not_equal(beyond, ""))
        return is_empty

    def _are_rows_of_nulls(self, piece: pa.RecordBatch, is_empty: np.ndarray) -> np.ndarray:
        """A writer marks a row of nulls by quoting its first cell, as in `"",,`. A spreadsheet's empty row is `,,`."""
        is_marked = is_empty & as_mask(piece[0].is_valid()) & as_mask(piece["ragged"].is_null())
        for position in range(1, self._width if is_marked.any() else 0):
            is_marked &= as_mask(piece[position].is_null())
        return is_marked

    def _hold_empty_text(self, piece: pa.RecordBatch, is_empty: np.ndarray) -> np.ndarray:
        has_quotes = np.zeros(len(piece), bool)
        for position in range(self._width if self._keeps_empty_text and is_empty.any() else 0):
            has_quotes |= as_mask(piece[position].is_valid())
        return has_quotes & as_mask(piece["ragged"].is_null())

    def _with_nulls(self, piece: pa.RecordBatch, is_nulls: np.ndarray) -> pa.RecordBatch:
        """Put a null in place of each `""` that is not empty text."""
        if self._keeps_empty_text and not is_nulls.any():
            return piece
        for position in range(1 if self._keeps_empty_text else self._width):
            is_null = as_mask(pc.equal(piece[position], "")) & (is_nulls | (not self._keeps_empty_text))
            if is_null.any():
                piece = piece.set_column(position, piece.field(position), pc.if_else(is_null, None, piece[position]))
        return piece

    def _drop_rows_above_data(self, piece: pa.RecordBatch, is_empty: np.ndarray, keep: np.ndarray) -> None:
        remaining = self._header.rows_before_data - len(self._rows_above_data)
        if not remaining:
            return
        indices = np.flatnonzero(~is_empty)[:remaining]
        keep[: indices[-1] + 1 if len(indices) == remaining else len(piece)] = False
        for index in indices:
            cells = tuple((piece[position][index].as_py() or "").strip(BLANKS) for position in range(self._width))
            if self._header.is_in_file and len(self._rows_above_data) == self._header.rows_above:
                self.header_was_found = _letters(cells) == _letters(self._header.names)
            self._rows_above_data.append((cells, piece["ragged"][index].is_valid))

    def _drop_repeated_headers(self, piece: pa.RecordBatch, keep: np.ndarray) -> None:
        """Where files were joined, the header and its titles come again. A lone column's name may well be a value."""
        if self._width == 1 or not self._header.is_in_file:
            return
        is_ragged = as_mask(piece["ragged"].is_valid())
        for index, (cells, was_ragged) in enumerate(self._rows_above_data[: self._header.rows_above + 1]):
            is_header = index == self._header.rows_above
            if is_header or self._holds_header(piece, keep):
                is_repeat = keep & self._rows_with(piece, cells) & (is_ragged == was_ragged)
                self.header_recurs |= is_header and bool(is_repeat.any())
                keep &= ~is_repeat

    def _holds_header(self, piece: pa.RecordBatch, keep: np.ndarray) -> bool:
        return bool((keep & self._rows_with(piece, self._header.names)).any())

    def _rows_with(self, piece: pa.RecordBatch, cells: Sequence[str]) -> np.ndarray:
        """Tell which rows have just these cells, blanks aside. The first cell settles nearly every row."""
        indices = np.arange(len(piece))
        for position, cell in enumerate(cells):
            column = piece[position].take(indices) if position else piece[position]
            indices = indices[as_mask(pc.equal(pc.utf8_trim(column.fill_null(""), BLANKS), cell))]
            if not len(indices):
                break
        is_same = np.zeros(len(piece), bool)
        is_same[indices] = True
        return is_same


def _letters(cells: Sequence[str]) -> str:
    """Python's parser and Spark's differ in what they make of a stray quote within a cell."""
    return "".join(filter(str.isalnum, "".join(cells)))


def split_by_file(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, int, Iterator[pa.RecordBatch]]]:
    """Cut a partition's batches where one file ends and the next begins.

    Args:
        batches: Parsed batches.

    Yields:
        Each file's URI, the index of its layout, and the pieces of batches that hold its rows.
    """

    def file_and_layout(piece: pa.RecordBatch) -> tuple[str, int]:
        return piece["file"][0].as_py(), piece["layout"][0].as_py()

    pieces = itertools.chain.from_iterable(map(_pieces_of_one_file, batches))
    for (file, layout_index), own_pieces in itertools.groupby(pieces, file_and_layout):
        yield file, layout_index, own_pieces


def _pieces_of_one_file(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    files = batch["file"]
    if not len(batch):
        return []
    if files[0] == files[-1]:
        return [batch]
    ends = pc.run_end_encode(files).run_ends.to_pylist()
    return [batch.slice(start, end - start) for start, end in zip([0, *ends], ends)]
