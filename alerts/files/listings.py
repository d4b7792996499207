"""The rows of a file that lists something other than alerts, such as decisions or assets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from alerts.errors import RecordError, TriageError
from alerts.fields import Record, listed
from alerts.files.framing import Frame
from alerts.files.tables import IsHeader, read_records
from alerts.parsing import as_text, parse


def read_rows(
    chunks: Iterable[bytes], is_header: IsHeader, wanted: str
) -> Iterator[tuple[int, Record]]:
    """Each row of a table, or object of a JSON file, with its line. A bad one raises."""
    for frames in read_records(chunks, is_header, wanted):
        for line, frame in zip(*frames, strict=True):
            with at_line(line):
                rows = _rows(frame)
            yield from ((line, row) for row in rows)


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Name the line in any error about its row."""
    try:
        yield
    except TriageError as error:
        raise RecordError(f"line {line}: {error}") from None


def _rows(frame: Frame) -> list[Record]:
    if isinstance(frame, RecordError):
        raise frame
    values = [frame] if isinstance(frame, dict) else parse(as_text(frame))
    rows = [row for value in values for row in listed(value)]
    if not all(isinstance(row, dict) for row in rows):
        raise RecordError("it is not a JSON object")
    return rows
