"""The failures that a caller may want to tell apart. REST gives each its own status."""

from alerts.errors import TriageError


class NotFoundError(TriageError):
    """The thing named does not exist."""


class ConflictError(TriageError):
    """The request is sound, but the present state does not allow it."""


class UnavailableError(TriageError):
    """A server that we depend on is down or busy. Trying again later may work."""


class DatabaseDownError(UnavailableError):
    """That server is the database."""
