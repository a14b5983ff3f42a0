"""The first pass over JSON records, which runs on the executors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from sparkdl.cli.reading.files.partitions import partition_columns
from sparkdl.cli.reading.json.long_numbers import may_be_rounded
from sparkdl.cli.reading.text.profile import TextProfile, add_batch
from sparkdl.spark.tasks import join_batches


@dataclass
class RecordScan:
    """What the first pass found.

    Args:
        profiles: The profile of each column of strings, by its position.
        maybe_rounded: The positions of the columns with numbers so large that Spark may have rounded them.
    """

    profiles: dict[int, TextProfile]
    maybe_rounded: set[int] = field(default_factory=set)

    def merge(self, later: RecordScan) -> None:
        """Take in the findings of another partition.

        Args:
            later: Its findings.
        """
        for position, profile in later.profiles.items():
            self.profiles[position].merge(profile)
        self.maybe_rounded |= later.maybe_rounded


def with_partitions(partitions: Sequence[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Add the columns that folders give.

    Args:
        partitions: The names of those columns.
        batches: The records' own columns, and then `file` and `row`. The new columns go before these two.
    """
    for batch in batches:
        *columns, files, rows = batch.columns
        columns += partition_columns(partitions, files)
        names = [f"c{position}" for position in range(len(columns))]
        yield pa.record_batch([*columns, files, rows], [*names, "file", "row"])


def scan_partition(
    partitions: Sequence[str], text_positions: Sequence[int], batches: Iterable[pa.RecordBatch]
) -> RecordScan:
    """Go through the records of one partition.

    Args:
        partitions: The names of the columns that folders give.
        text_positions: The positions of the columns of strings, those of `partitions` among them.
        batches: The records' own columns, and then `file` and `row`.
    """
    scan = RecordScan({position: TextProfile() for position in text_positions})
    for batch in join_batches(with_partitions(partitions, batches)):
        add_batch(scan.profiles, batch)
        scan.maybe_rounded.update(position for position, cells in enumerate(batch.columns) if may_be_rounded(cells))
    return scan
