"""The errors that a user can cause, and so must be able to read."""


class TriageError(Exception):
    """A failure whose message names the cause in one line. It is shown without a traceback."""


class RecordError(TriageError):
    """One record cannot be read. The records around it are not affected."""


class LimitError(TriageError):
    """A request or a file is too large to be read at all."""
