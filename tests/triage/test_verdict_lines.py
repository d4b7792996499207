import json
import random

import numpy as np
from msgspec import UNSET, structs, to_builtins

from alerts.alert import Alert, Details
from encoders.columns import Column
from triage.verdict import Source, Verdict
from triage.verdict_lines import json_lines, json_messages
from triage.verdicts import Verdicts

AWKWARD = ['a"b', "back\\slash", "two\nlines", "\x00\x1f", "é☃😀", "x" * 500, "null", "plain"]
FIGURES = [None, 0.0, 1.0, 0.5, 0.000001, 0.00012, 0.999999, 0.123456]


def drawn(draw):
    def text():
        return draw.choice([None, *AWKWARD])

    def name():
        return f"{draw.getrandbits(draw.choice([8, 64])) + 1 >> 1 | 1:016x}"

    details = Details(
        "native",
        *(text() for _ in range(2)),
        draw.choice([None, "high"]),
        *(text(), text(), draw.choice([None, 0, 65535]), text(), draw.choice([None, 80])),
        *(text() for _ in range(4)),
        draw.choice([(), ("T1059", "T1059.001")]),
        draw.choice([None, True, False]),
        draw.choice([None, "to_client"]),
    )
    time = draw.choice([None, "2026-01-02T03:04:05.678Z"])
    extra = draw.choice([None, {"tags": ["a\n", 1.5]}])
    alert = Alert(
        draw.choice(AWKWARD), draw.choice("ab"), details, "metadata", b"", time, extra=extra
    )
    return alert, Verdict(
        *(alert.id, alert.entity, time),
        *draw.choice([("attack", "escalate", "classified"), ("abstain", "review", "no_model")]),
        draw.random() < 0.5,
        *draw.choices(FIGURES, k=3),
        *(text(), "metadata", details, name(), text(), text()),
        pattern=draw.choice([None, name()]),
        incident=draw.choice([None, name()]),
        trigger=draw.choice([UNSET, "burst"]),
        rule=draw.choice([UNSET, "r1"]),
        extra=extra or UNSET,
        zds_parts=draw.choice([UNSET, {"atypical": 0.25}]),
    )


def batch(count):
    draw = random.Random(count)
    alerts, verdicts = zip(*(drawn(draw) for _ in range(count)), strict=True)
    return list(verdicts), Verdicts.of(alerts, verdicts)


def members(text):
    """With their order, which people who read the lines have got used to."""
    return json.loads(text, object_pairs_hook=list)


def test_columns_give_back_the_verdicts_that_they_were_made_of():
    verdicts, columns = batch(300)
    assert list(columns) == verdicts
    assert columns[-1] == verdicts[-1]
    assert list(columns[250:10:-7]) == verdicts[250:10:-7]


def test_each_line_says_what_its_verdict_does():
    for count in (1, 2, 300):
        verdicts, columns = batch(count)
        lines = json_lines(columns)
        assert lines.data.tobytes().count(b"\n") == count
        for row, verdict in enumerate(verdicts):
            assert members(lines.string(row)) == members(json.dumps(to_builtins(verdict)))


def test_a_line_names_its_source():
    verdicts, columns = batch(2)
    partitions = Column.of([("alerts.a", 0), ("alerts.b", 11)])
    lines = json_messages(columns, partitions, np.array([0, 2**62 + 1]))
    last = structs.replace(verdicts[1], source=Source("alerts.b", 11, 2**62 + 1))
    assert members(lines.string(1)) == members(json.dumps(to_builtins(last)))


def test_no_verdicts_are_no_lines():
    assert json_lines(Verdicts.of([], [])).data.tobytes() == b""
