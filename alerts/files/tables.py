"""Rows of CSV, TSV and Parquet files, as spreadsheets and SIEMs export them."""

import csv
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from io import BytesIO
from itertools import chain, pairwise
from typing import Any, NamedTuple

from alerts.envelopes import Envelope, split
from alerts.errors import LimitError, RecordError, TriageError
from alerts.fields import Record
from alerts.files.framing import Frame, Frames, frames
from alerts.files.rows import TableFormat, check_utf8
from alerts.files.sources import decompressed, peek
from alerts.limits import MAX_RECORD_BYTES, MIB, TOO_LARGE
from alerts.parsing import OBJECT_START, as_text

IsHeader = Callable[[Sequence[str]], bool]

_DELIMITERS = ",\t;|"
_LINES_BEFORE_HEADER = 30
_BYTES_BEFORE_HEADER = 64 << 10
_ZIP = b"PK\x03\x04"
_PARQUET = b"PAR1"
_ROWS_AT_ONCE = 4096
_MAX_EMPTY_ROWS = 1 << 20
"""A spreadsheet may write out all the rows that it has."""
_MAX_ROW_GROUP_BYTES = 1024 * MIB

csv.field_size_limit(MAX_RECORD_BYTES)


class _Header(NamedTuple):
    line: int
    names: list[str]
    delimiter: str
    spaced: bool


def read_records(
    chunks: Iterable[bytes], is_header: IsHeader, wanted: str, verbatim: str | None = None
) -> Iterator[Frames]:
    """The records of any file that we read.

    `wanted` tells the user what a header must name. Cells lose the spaces around them, except
    in the column `verbatim`.
    """
    magic, chunks = peek(decompressed(chunks), len(_PARQUET))
    if magic == _PARQUET:
        return _parquet(b"".join(chunks), is_header, wanted)
    if magic == _ZIP:
        raise TriageError("a workbook or a zip archive, not text; save it as CSV or JSON in UTF-8")
    if magic.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise TriageError("the encoding is UTF-16, not UTF-8; save it as CSV or JSON in UTF-8")
    head = b""
    for chunk in chain(chunks, [None]):
        head += chunk or b""
        done = chunk is None or len(head) >= _BYTES_BEFORE_HEADER
        lines = _first_lines(head, done)
        for number, line in enumerate(lines, 1):
            if header := _header(number, line, is_header):
                return _rows(chain([head], chunks), header, verbatim)
            if _is_record(line):
                return frames(chain([head], chunks))
        if done or len(lines) == _LINES_BEFORE_HEADER:
            break
    _refuse_table(lines, wanted)
    return frames(chain([head], chunks))


def _first_lines(head: bytes, done: bool) -> list[str]:
    lines = head[:_BYTES_BEFORE_HEADER].splitlines(keepends=True)
    if lines and not done and not lines[-1].endswith(b"\n"):
        lines.pop()
    return [as_text(line).lstrip("\ufeff") for line in lines[:_LINES_BEFORE_HEADER]]


def _is_record(line: str) -> bool:
    with suppress(RecordError):  # A one-line alert may have commas in its rule's name.
        if split(line, Envelope())[0]:
            return True
    # In a CSV cell, JSON has its quotes doubled.
    start = OBJECT_START.search(line)
    return line.lstrip().startswith(("{", "[")) or bool(start and line[start.end() :][:1] != '"')


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _header(number: int, line: str, is_header: IsHeader) -> _Header | None:
    if _is_record(line):
        return None
    delimiter = max(_DELIMITERS, key=line.count)
    names = _split(line, delimiter)
    if names[:1] == ["#fields"]:  # Zeek's own TSV.
        del names[0]
    return _Header(number, names, delimiter, f"{delimiter} " in line) if is_header(names) else None


def _refuse_table(lines: list[str], wanted: str) -> None:
    """One error for a table of unknown columns says more than one for each row."""
    filled = [line for line in lines if line.strip()]
    for line, following in pairwise(filled):
        delimiter = max(_DELIMITERS, key=line.count)
        names = _split(line, delimiter)
        if len(names) > 1 and len(names) == len(_split(following, delimiter)):
            raise _no_column(wanted, names)


def _no_column(wanted: str, names: Sequence[str]) -> TriageError:
    check_utf8(", ".join(names))
    return TriageError(f"the header needs {wanted}; it has {', '.join(names)!r:.200}")


class _Lines:
    """Lines for `csv.reader`, with a way to tell that it has had all that has arrived."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.waiting: deque[bytes] = deque()
        self.count = 0
        self.row_bytes = 0
        self._chunks = iter(chunks)
        self._rest = b""

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        while not self.waiting:
            self._fill()
        self.count += 1
        self.row_bytes += len(self.waiting[0])
        return as_text(self.waiting.popleft())

    def _fill(self) -> None:
        if len(self._rest) + self.row_bytes > 8 * MAX_RECORD_BYTES:
            raise LimitError(f"line {self.count + 1}: {TOO_LARGE}, and the rest is not read")
        chunk = next(self._chunks, None)
        if chunk is None and not self._rest:
            raise StopIteration
        lines = (self._rest + (chunk or b"")).splitlines(keepends=True)
        unfinished = chunk is not None and lines and not lines[-1].endswith(b"\n")
        self._rest = lines.pop() if unfinished else b""
        self.waiting.extend(lines)


def _rows(chunks: Iterable[bytes], header: _Header, verbatim: str | None) -> Iterator[Frames]:
    source = _Lines(chunks)
    for _ in range(header.line):
        next(source)
    zeek = "note" in header.names and header.delimiter == "\t"
    reader = csv.reader(
        source,
        delimiter=header.delimiter,
        skipinitialspace=header.spaced,
        strict=True,
        quoting=csv.QUOTE_NONE if zeek else csv.QUOTE_MINIMAL,
    )
    table = TableFormat(header.names, header.delimiter, verbatim)
    lines: list[int] = []
    rows: list[Frame] = []
    empty = 0
    while True:
        line, source.row_bytes = source.count + 1, 0
        row: Frame | None
        try:
            row = _zeek_row(header.names, next(reader)) if zeek else table.row(next(reader))
        except StopIteration:
            break
        except csv.Error as error:
            row = RecordError(f"invalid CSV: {error}; is a quote left open?")
        if row is None:
            empty += 1
            if empty > _MAX_EMPTY_ROWS:
                raise LimitError(f"the table is over the limit of {_MAX_EMPTY_ROWS:,} empty rows")
        else:
            lines.append(line)
            rows.append(row if source.row_bytes <= MAX_RECORD_BYTES else RecordError(TOO_LARGE))
        if rows and (not source.waiting or len(rows) == _ROWS_AT_ONCE):
            yield Frames(lines, rows)
            lines, rows = [], []
    if rows:
        yield Frames(lines, rows)


def _zeek_row(names: list[str], cells: list[str]) -> Frame | None:
    if not cells or cells[0].startswith("#"):
        return None
    pairs = zip(names, cells, strict=False)
    return {name: cell for name, cell in pairs if cell not in ("-", "(empty)")}


def _parquet(data: bytes, is_header: IsHeader, wanted: str) -> Iterator[Frames]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise TriageError("to read Parquet, install the extra: soc-triage[parquet]") from None
    try:
        file = pyarrow.parquet.ParquetFile(BytesIO(data))
        if not is_header(file.schema_arrow.names):
            raise _no_column(wanted, file.schema_arrow.names)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if any(group.total_byte_size > _MAX_ROW_GROUP_BYTES for group in groups):
            raise LimitError("a Parquet row group is over the limit of 1 GiB")
        first = 1
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            rows = [_parquet_row(row) for row in batch.to_pylist()]
            yield Frames(range(first, first + len(rows)), rows)
            first += len(rows)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise TriageError(f"the Parquet file is damaged: {error!r:.200}") from None


def _parquet_row(row: Record) -> Frame:
    if sum(len(cell) for cell in row.values() if isinstance(cell, str | bytes)) > MAX_RECORD_BYTES:
        return RecordError(TOO_LARGE)
    return {name: _cell(value) for name, value in row.items()}


def _cell(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal) else value
