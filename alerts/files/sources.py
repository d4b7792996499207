"""Bytes from a file or a pipe, in chunks, decompressed if they are gzip."""

import os
import select
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from alerts.errors import LimitError, TriageError
from alerts.limits import MAX_REQUEST_BYTES, MIB

CHUNK_BYTES = 8 * MIB
"""Large, since what repeats within a batch is worked on only once."""

_GZIP = b"\x1f\x8b"
_GZIP_WINDOW = 31
# Copies of one alert shrink some 200 times, a bomb about 1,000.
_MAX_RATIO = 500


def file_chunks(path: Path | str) -> Iterator[bytes]:
    """`-` is standard input. A chunk is all that has arrived, so a slow pipe never waits."""
    try:
        with (
            Path(path).open("rb", 0)
            if str(path) != "-"
            else os.fdopen(0, "rb", 0, closefd=False) as file
        ):
            while chunk := _arrived(file.fileno()):
                yield chunk
    except OSError as error:
        raise TriageError(f"cannot be read: {error.strerror}") from None


def _arrived(descriptor: int) -> bytes:
    parts = [os.read(descriptor, CHUNK_BYTES)]
    room = CHUNK_BYTES - len(parts[0])
    while parts[-1] and room and select.select([descriptor], [], [], 0)[0]:
        parts.append(os.read(descriptor, room))
        room -= len(parts[-1])
    return b"".join(parts)


def peek(chunks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, or fewer if a line ends first; and all the chunks still."""
    rest, head = iter(chunks), b""
    while len(head) < size and b"\n" not in head and (chunk := next(rest, None)) is not None:
        head += chunk
    return head[:size], chain([head], rest)


def decompressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    head, chunks = peek(chunks, len(_GZIP))
    return _gunzip(chunks) if head == _GZIP else chunks


def _gunzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(_GZIP_WINDOW)
    taken = given = 0
    for chunk in chunks:
        while chunk:
            if inflater.eof:  # Files joined with `cat` are one gzip file.
                inflater = zlib.decompressobj(_GZIP_WINDOW)
            try:
                plain = inflater.decompress(chunk, CHUNK_BYTES)
            except zlib.error:
                raise TriageError("the gzip data is damaged") from None
            left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            taken, given, chunk = taken + len(chunk) - len(left), given + len(plain), left
            if given > max(MAX_REQUEST_BYTES, _MAX_RATIO * taken):
                raise LimitError(f"the gzip data expands over the limit of {_MAX_RATIO} times")
            yield plain
    yield inflater.flush()
    if not inflater.eof:
        raise TriageError("the gzip data ends early")


def limited(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    for chunk in chunks:
        limit -= len(chunk)
        if limit < 0:
            raise LimitError("the request is over the limit of 32 MiB")
        yield chunk


def pieces(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    return (chunk[at : at + size] for chunk in chunks for at in range(0, len(chunk), size))


def shown_name(path: str) -> str:
    return "stdin" if path == "-" else path
