import random

import numpy as np

from alerts.alert import Alert, Details
from alerts.identity import trace
from encoders.alert_columns import AlertColumns
from service.results.traces import traces


def test_columns_give_the_traces_that_labels_are_sought_among():
    draw = random.Random(0)

    def drawn(number):
        def name():
            return draw.choice([None, "", "None", "192.0.2.1", "näme", str(draw.random())])

        details = Details("native", name(), src_ip=name(), dest_ip=name(), host=name())
        time = draw.choice([None, f"2026-01-02T03:04:05.{number:03}Z"])
        content = draw.randbytes(draw.choice([0, 5, 700]))
        return Alert(f"{name()}{number}", "e", details, "payload", content, time)

    alerts = [drawn(number) for number in range(500)]
    rows = np.array(draw.sample(range(500), 300))
    assert traces(AlertColumns.of(alerts), rows).tobytes() == b"".join(
        trace(alerts[row]) for row in rows
    )
