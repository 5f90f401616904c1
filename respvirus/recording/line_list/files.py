"""Streams a line list to Parquet files, beside the simulation."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from respvirus.recording.line_list.rows import OF_EVENTS, SCHEMAS, LastDay, Rows

if TYPE_CHECKING:
    from respvirus.model import CityModel

ROW_GROUP = 1 << 18  # rows are held until there are so many
DAYS_AHEAD = 8  # the simulation waits if it gets further ahead of the writer, which bounds the memory
_FILTERED = ["replicate", "infection_date", "date"]  # readers skip row groups by these columns' ranges


def file_name(table: str) -> str:
    """Of one of the line list's tables, in an output folder."""
    return f"{table}.parquet"


class TableWriter:
    """One table's Parquet file, written a row group at a time."""

    def __init__(self, file: Path | pa.NativeFile, table: str) -> None:
        schema = SCHEMAS[table]
        # Sorted numbers and dates have small differences. Packing those is several times as fast as a
        # dictionary, and leaves a compressor little to gain.
        whole = [field.name for field in schema if field.type in (pa.int32(), pa.date32())]
        self._writer = pq.ParquetWriter(
            file,
            schema,
            compression="none",
            use_dictionary=[field.name for field in schema if pa.types.is_dictionary(field.type)],
            column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
            write_statistics=_FILTERED,
            write_batch_size=1 << 13,
        )
        self._held: list[pa.RecordBatch] = []
        self._rows = 0

    def add(self, batch: pa.RecordBatch) -> None:
        """Append these rows."""
        self._held.append(batch)
        self._rows += len(batch)
        if self._rows >= ROW_GROUP:
            self._flush()

    def close(self) -> None:
        """Write the rows that are still held, and the file's footer."""
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        held, self._held, self._rows = self._held, [], 0
        if held:
            self._writer.write_table(pa.Table.from_batches(held))


def write_batches(file: Path | pa.NativeFile, table: str, batches: Iterable[pa.RecordBatch]) -> None:
    """Write a whole table."""
    with closing(TableWriter(file, table)) as writer:
        for batch in batches:
            writer.add(batch)


@contextmanager
def streaming(model: "CityModel", folder: Path) -> Iterator[Callable[[], None]]:
    """Write a new model's line list into `folder`, for `join_replicates`. Call what this yields each evening.

    Other threads sort and encode the rows, and neither holds the GIL for long.
    """
    rows, yesterday = Rows(model), LastDay.of(model)
    waiting: deque[Future[None]] = deque()
    with ExitStack() as stack:
        writers = {
            table: stack.enter_context(closing(TableWriter(_part(folder, table, model.replicate), table)))
            for table in OF_EVENTS
        }
        days, census = (stack.enter_context(ThreadPoolExecutor(1)) for _ in range(2))
        # Every replicate has the same people.
        people = folder / file_name("people"), "people", rows.people()
        once = [census.submit(write_batches, *people)] if model.replicate == 1 else []

        def write(today: LastDay, yesterday: LastDay) -> None:
            for table, batch in rows.of_day(today, yesterday).items():
                writers[table].add(batch)

        def add_day() -> None:
            nonlocal yesterday
            waiting.append(days.submit(write, today := LastDay.of(model), yesterday))
            yesterday = today
            if len(waiting) > DAYS_AHEAD:
                waiting.popleft().result()

        yield add_day
        for future in *waiting, *once:
            future.result()


def join_replicates(folder: Path, replicates: int) -> None:
    """Make one file of each table from those that the replicates streamed, and delete theirs."""

    def batches(table: str) -> Iterator[pa.RecordBatch]:
        for replicate in range(1, replicates + 1):
            with pq.ParquetFile(part := _part(folder, table, replicate)) as file:
                yield from file.iter_batches(ROW_GROUP, use_threads=False)
            part.unlink()

    def join(table: str) -> None:
        if replicates == 1:
            _part(folder, table, 1).rename(folder / file_name(table))
        else:
            write_batches(folder / file_name(table), table, batches(table))

    with ThreadPoolExecutor(len(OF_EVENTS)) as pool:
        list(pool.map(join, OF_EVENTS))


def _part(folder: Path, table: str, replicate: int) -> Path:
    return folder / file_name(f"{table}-{replicate}")
