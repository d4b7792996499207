"""Files of every shape, read in chunks of any size, with damage that stays where it is."""

import gzip
import io
import json
import tracemalloc
from itertools import chain, repeat

import pyarrow
import pyarrow.parquet
import pytest

from alerts.errors import LimitError, RecordError, TriageError
from alerts.limits import MIB
from alerts.reading import Reader
from tests.alerts.records import EVE, NATIVE, NOW, line, one, read_file

THREE = [EVE | {"tx_id": n, "note": 'a "}]" \\'} for n in range(3)]
LINES = [json.dumps(record) for record in THREE]
PRETTY = [json.dumps(record, indent=2) for record in THREE]
SHAPES = {
    "lines": "\n".join(LINES) + "\n",
    "windows": "\ufeff" + "\r\n\r\n".join(LINES),
    "old mac": "\r".join(LINES),
    "back to back": "".join(LINES),
    "array": json.dumps(THREE),
    "pretty array": "\ufeff" + json.dumps(THREE, indent=1),
    "pretty": "\n".join(PRETTY),
    "prefixed": "".join(f"[4] ids: {text}\n" for text in LINES),
    "gzip": gzip.compress("\n".join(LINES).encode()),
    "joined gzips": b"".join(gzip.compress(f"{text}\n".encode()) for text in LINES),
}
TABLE = 'id,payload_text,Rule ID,dest_port\nr1,"a,""b""\nc",77,80\nr2, d ,78,\n'


@pytest.mark.parametrize("size", [None, 1, 97])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(shape, size):
    batch = read_file(SHAPES[shape], size)
    assert (batch.alerts, batch.errors) == ([one(record) for record in THREE], [])


@pytest.mark.parametrize("size", [None, 50])
def test_a_line_cut_anywhere_costs_only_itself(size):
    text = json.dumps(EVE | {"vlan": [1, 2]})
    for cut in range(1, len(text)):
        for first in ("", LINES[0] + "\n"):
            batch = read_file(f"{first}{text[:cut]}\n{LINES[1]}\n", size)
            assert batch.alerts[-1] == one(THREE[1])
            assert [error.line for error in batch.errors] == [2 if first else 1]


def test_damage_in_a_document_costs_only_its_record():
    cut = "\n".join([PRETTY[0][:150].rpartition("\n")[0], *PRETTY[1:]])
    assert (len(read_file(cut).alerts), [e.line for e in read_file(cut).errors]) == (2, [1])
    array = read_file(f'[{LINES[0]},\nnull,\n{{"a": }},\n{LINES[1]}]')
    assert (len(array.alerts), [error.line for error in array.errors]) == (2, [2, 3])
    unclosed = read_file(f"[{LINES[0]},")
    assert (len(unclosed.alerts), "never closed" in unclosed.errors[0].error) == (1, True)


@pytest.mark.parametrize("rows", [[f"{text}\n" for text in LINES], ["id,rule_id\n1,a\n", "2,b\n"]])
def test_each_line_is_answered_before_the_next_arrives(rows):
    arrived = []
    pipe = (arrived.append(row) or row.encode() for row in rows)
    answered = [(len(arrived), len(batch.alerts)) for batch in Reader().batches(pipe, "acme", NOW)]
    assert answered == [(count + 1, 1) for count in range(len(rows))]


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeffExport of alerts\n\nMade by,someone\n" + TABLE + ",,,\n",
        "sep=;\n" + TABLE.replace(",", ";").replace("a;", "a,"),
        TABLE.replace(",", "\t").replace("a\t", "a,").replace("77", "77.0"),
    ],
)
def test_tables(table, size):
    batch = read_file(table, size)
    assert [(a.id, a.content, a.details.rule_id, a.details.dest_port) for a in batch.alerts] == [
        ("r1", b'a,"b"\nc', "77", 80),
        ("r2", b" d ", "78", None),
    ]
    assert batch.errors == []


def test_a_pipe_that_stays_open_follows_the_clock():
    stamps = [
        line({"rule": "1:1:1", "timestamp": f"03/{day}-12:00:00"}) + b"\n" for day in (10, 20)
    ]
    clock = iter([NOW.replace(day=10), NOW.replace(day=20)]).__next__
    times = [batch.alerts[0].time[:10] for batch in Reader().batches(stamps, "acme", clock)]
    assert times == ["2026-03-10", "2026-03-20"]


def test_bad_rows_are_named():
    batch = read_file('id,rule_id\n1,a,b\n2,b\n3,"c\n4,d\n')
    assert [alert.id for alert in batch.alerts] == ["2"]
    assert [error.line for error in batch.errors] == [2, 4]
    with pytest.raises(TriageError, match=r"--map.*'when, what'"):
        read_file("when,what\n1,2\n")


def test_a_table_of_raw_records():
    quoted = LINES[0].replace('"', '""')
    assert read_file(f'_time,_raw,index\n5,"{quoted}",ids\n').alerts == [one(THREE[0])]


def test_parquet():
    table = pyarrow.table({"ID": [1], "payload": [b"\xff"], "time": [NOW], "dest_port": [80.0]})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    [alert] = read_file(file.getvalue()).alerts
    assert (alert.id, alert.content, alert.details.dest_port) == ("1", b"\xff", 80)
    assert alert.time == "2026-03-04T12:00:00.000Z"
    with pytest.raises(TriageError, match="damaged"):
        read_file(file.getvalue()[:-9])


def test_a_gzip_that_ends_early_gives_what_it_has_and_says_so():
    batches = Reader().batches([SHAPES["joined gzips"][:-20]], "acme", NOW)
    alerts = []
    with pytest.raises(TriageError, match="ends early"):
        alerts.extend(alert for batch in batches for alert in batch.alerts)
    assert len(alerts) == 2


@pytest.mark.parametrize("size", [None, 1 << 16])
@pytest.mark.parametrize("layout", ["{}\n{}\n", "[{},{}]", "pretty"])
def test_an_oversize_record_costs_only_itself(layout, size):
    large = NATIVE | {"rule_name": "x" * 3 * MIB}
    text = layout.format(json.dumps(large), LINES[0])
    batch = read_file(
        f"{json.dumps(large, indent=1)}\n{PRETTY[0]}" if layout == "pretty" else text, size
    )
    assert batch.alerts == [one(THREE[0])]
    assert [(error.line, "1 MiB" in error.error) for error in batch.errors] == [(1, True)]


@pytest.mark.parametrize("record", [EVE, NATIVE])
def test_depth(record):
    def nested(depth):
        return line(record)[:-1] + b',"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert one(nested(64)) == one(record | {"x": "[{" * 99}) == one(record)
    for depth in (65, 100_000):
        with pytest.raises(RecordError, match="64 levels"):
            one(nested(depth))


@pytest.mark.parametrize(
    ("start", "filling"),
    [(b"", b"\0"), (b"", b"\n"), (b"", b"{}\n"), (b'[{"a":"', b"A"), (b"id,rule_id\n", b"A")],
)
def test_an_endless_gzip_bomb_is_refused_in_bounded_memory(start, filling):
    bomb = chain([gzip.compress(start)], repeat(gzip.compress(filling * (4 * MIB))))
    tracemalloc.start()
    try:
        with pytest.raises(LimitError):
            sum(1 for _ in Reader().batches(bomb, "acme", NOW))
        assert tracemalloc.get_traced_memory()[1] < 150 * MIB
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_file():
    def peak(chunks):
        tracemalloc.start()
        file = repeat(SHAPES["lines"].encode() * 100, chunks)
        count = sum(len(batch.alerts) for batch in Reader().batches(file, "acme", NOW))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == 300 * chunks
        return used

    assert peak(40) < 1.2 * peak(4)


def test_request_limits():
    body = b'{"rule_id":"1"}\n'
    assert len(Reader().body(body * 10_000, "acme", NOW).alerts) == 10_000
    for large in (
        body * 10_001,
        b"{}" * 500_000,
        b" " * (32 * MIB + 1),
        gzip.compress(b" " * 40 * MIB, 1),
    ):
        with pytest.raises(LimitError):
            Reader().body(large, "acme", NOW)
