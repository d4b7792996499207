"""How much input is read. Past these, it is refused before it costs time or memory."""

MIB = 1 << 20

MAX_RECORD_BYTES = MIB
MAX_DEPTH = 64
MAX_REQUEST_BYTES = 32 * MIB
MAX_REQUEST_ALERTS = 10_000
MAX_REQUEST_EVENTS = 100_000
"""Those that are not alerts."""

MAX_CONTENT_BYTES = 64 << 10
"""Content past this is not read, and makes its alert partial."""
MAX_TEXT = 512
"""Characters of an id, a rule's name or another detail, so that a verdict stays small."""

TOO_LARGE = "the record is over the limit of 1 MiB"
TOO_DEEP = f"the record's JSON is nested over the limit of {MAX_DEPTH} levels"
