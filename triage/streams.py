"""An alert that holds several HTTP messages is as bad as the worst of them alone.

Its worst value is found either way. But its route is no longer any known one, and the entity's view
of the whole would let ordinary requests excuse an attack beside them.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs

from alerts.alert import Alert
from encoders.alert_columns import AlertColumns
from encoders.fields import messages
from encoders.fields.split import Fields
from encoders.fields.tree import METHOD
from encoders.kernel import Bytes, Floats, Ints, kernel
from triage.assessment import NEW_IN_FIELD, Scores


def messages_of_streams(alerts: AlertColumns, fields: Fields) -> tuple[list[Alert], Ints]:
    """Each message of the alerts that hold several, as an alert, and the row that it is from."""
    streams = _with_several(fields.bounds, fields.places)
    if not len(streams):
        return [], streams
    content = alerts.content.take(streams)
    sections = messages.sections(*content)
    found = sections[sections[:, messages.SORT] == messages.HEAD]
    owners, starts = found[:, messages.ALERT], found[:, messages.START]
    ends = np.minimum(np.append(starts[1:], len(content.data)), content.offsets[owners + 1])
    spans = zip(streams[owners].tolist(), starts.tolist(), ends.tolist(), strict=True)
    return [
        structs.replace(alerts[row], content=content.data[start:end].tobytes())
        for row, start, end in spans
    ], streams[owners]


@kernel
def _with_several(bounds: Ints, places: Bytes) -> Ints:
    methods = np.zeros(len(bounds) - 1, np.int64)
    for alert in range(len(methods)):
        for field in range(np.uint64(bounds[alert]), np.uint64(bounds[alert + 1])):
            methods[alert] += places[field] == METHOD
    return np.flatnonzero(methods > 1)


def worst_of(whole: Scores, alone: Scores, rows: Ints) -> Scores:
    """`alone` are the scores of the messages, each from the alert in `rows`."""
    # What analysts have said of this very stream stands.
    kept = ~whole.cleared[rows]

    def raised(own: Floats, theirs: Floats) -> Floats:
        highest = own.copy()
        np.maximum.at(highest, rows[kept], theirs[kept])
        return highest

    surprises = raised(whole.parts[NEW_IN_FIELD], alone.parts[NEW_IN_FIELD] * ~alone.cleared)
    logit = raised(whole.logit, alone.logit)
    return replace(
        whole,
        logit=logit,
        closing_score=raised(whole.closing_score, alone.closing_score),
        zds=np.where(logit >= 0, whole.zds, np.maximum(whole.zds, -np.expm1(-surprises))),
        parts=whole.parts | {NEW_IN_FIELD: surprises},
    )
