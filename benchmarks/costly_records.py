"""What the costliest records cost, against an ordinary one of the same size.

The ordinary record is a Suricata alert whose payload is a form. With `--home`, a trained one, each
record is read and scored as `score` does it; without, it is only read.
"""

import argparse
import gzip
import json
import random
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from alerts.errors import TriageError
from alerts.limits import MAX_RECORD_BYTES
from encoders.eve.reading import ColumnReader
from tests.alerts import full_records as full
from tests.alerts.records import EVE, MODSECURITY2, NOW, OCSF, WAZUH, ZEEK
from triage.verdict_lines import json_lines

SIZES = (4 << 10, 64 << 10, MAX_RECORD_BYTES)
BOUND = 20

_POST = b"POST /form HTTP/1.1\r\nHost: shop.example\r\n"
_WORDS = [
    "lamp",
    "oak",
    "chair",
    "table",
    "green",
    "small",
    "order",
    "basket",
    "street",
    "north",
    "12",
    "2026",
    "blue",
]


def words(n: int) -> Iterator[str]:
    draw = random.Random(0)
    return (f"{draw.choice(_WORDS)}+{draw.choice(_WORDS)}" for _ in range(n))


def eve(payload: bytes) -> dict:
    return EVE | {"payload": b64encode(payload).decode()}


def post(body: bytes, *headers: bytes) -> dict:
    return eve(b"%s%sContent-Length: %d\r\n\r\n%s" % (_POST, b"".join(headers), len(body), body))


def ordinary(n: int) -> dict:
    return post("&".join(f"f{at}={value}" for at, value in enumerate(words(n))).encode())


def modsecurity(**request: object) -> dict:
    return MODSECURITY2 | {"request": MODSECURITY2["request"] | request}


def tree(n: int) -> dict:
    names = ("message", "log", "event", "json", "result", "_source", "notice", "msg")
    return dict.fromkeys(names, tree(n // len(names))) if n > 1 else {}


def deep(depth: int) -> list:
    return [deep(depth - 1)] if depth else []


SHAPES: dict[str, Callable[[int], object]] = {
    "ordinary, in Filebeat": lambda n: {"message": json.dumps(ordinary(n))},
    "combining marks in a key": lambda n: {"a" + "\u0315" * n + "\u0316" * n: 1, "rule_id": 1},
    "many such keys": lambda n: {f"{k}" + "\u0315" * 60 + "\u0316" * 60: 1 for k in range(n)},
    "many keys": lambda n: {"rule_id": 1} | {f"K{k}": 1 for k in range(n)},
    "many dotted keys": lambda n: {"alert.signature_id": 1} | {f"http.{k}": 1 for k in range(n)},
    "empty objects": lambda n: EVE | {"dns": [{}] * n},
    "deep lists": lambda n: EVE | {"dns": [deep(50)] * n},
    "objects of one key": lambda n: EVE | {"dns": [{"a": 10}] * n},
    "short values": lambda n: WAZUH | {"data": {"a": [f"v{k}" for k in range(n)]}},
    "short strings": lambda n: WAZUH | {"other": ["[" for _ in range(n)]},
    "escapes": lambda n: {"message": json.dumps(WAZUH | {"full_log": '"[' * n})},
    "envelopes in a tree": tree,
    "events in an envelope": lambda n: {"message": '{"event_type":"x"}' * n},
    "alerts in an envelope": lambda n: {"message": '{"rule_id":1}' * n},
    "spaces before a prefix": lambda n: {"message": " " * n + "x"},
    "lines in a value": lambda n: full.WAZUH_LOG | {"previous_output": "a\n" * n},
    "near repeats": lambda n: (
        WAZUH | {"full_log": "a" * n * 99, "data": {"a": [f"{'a' * 40}{k}a" for k in range(n)]}}
    ),
    "pipelined requests": lambda n: eve(b"GET / HTTP/1.1\r\n\r\n" * n),
    "one-byte chunks": lambda n: eve(
        _POST + b"Transfer-Encoding: chunked\r\n\r\n" + b"1\r\na\r\n" * n
    ),
    "repeated lengths": lambda n: post(b"", b"Content-Length: 0\r\n" * n),
    "spaces in a request line": lambda n: eve(b"A" + b" " * n),
    "empty parameters": lambda n: post(b"a&" * n),
    "nested encodings": lambda n: post(b"a=" + b"%252525252541" * n),
    "a gzip bomb": lambda n: post(gzip.compress(b"a=b&" * 500) * n, b"Content-Encoding: gzip\r\n"),
    "one large gzip": lambda n: post(
        gzip.compress(b"a=%41b&" * 500 * min(n, 5000)) + bytes(n), b"Content-Encoding: gzip\r\n"
    ),
    "nested JSON in a body": lambda n: post(b'[{"a":"[\\"b\\"]"},' * n),
    "open tags in a body": lambda n: post(b"<a b='&#60;'>" * n),
    "an object on each line": lambda n: json.dumps(EVE | {"dns": [{"a": 10}] * n}).replace(
        "}, {", "},\n {"
    ),
    "many headers": lambda n: modsecurity(headers={f"h{k}": "" for k in range(n)}),
    "many rule hits": lambda n: (
        MODSECURITY2
        | {"audit_data": {"messages": [f'[id "1"] [data "Matched Data: {k}"]' for k in range(n)]}}
    ),
    "unfinished tags": lambda n: MODSECURITY2 | {"audit_data": {"messages": ['[id "' * n]}},
    "many evidences": lambda n: OCSF | {"evidences": [{"http_request": {"args": "a"}}] * n},
    "many ECS fields": lambda n: full.ECS_WAF | {f"process.{k}": "a" for k in range(n)},
    "a long notice": lambda n: ZEEK | {"msg": "a: " * n},
}


def written(record: object) -> bytes:
    if not isinstance(record, str):
        record = json.dumps(record, separators=(",", ":"), ensure_ascii=False)
    return record.encode() + b"\n"


def sized(shape: Callable[[int], object], size: int) -> bytes:
    """About the largest record of this shape that has no more bytes."""
    count, record = 1, b""
    for _ in range(12):
        made = written(shape(count))
        if len(made) <= size:
            record = max(record, made, key=len)
        if len(record) > 0.97 * size:
            break
        count = max(
            1, min(int(count * size * 0.99 / len(made)), count * 64) + (len(made) < size / 2)
        )
    return record


def cost(record: bytes, entity: str, score: Callable[[list], object]) -> float:
    """CPU seconds for one, among enough copies to hide what a batch costs. The best of three."""
    copies, best = max(1, (256 << 10) // len(record)), float("inf")
    for _ in range(3):
        began = time.process_time()
        with suppress(TriageError):
            for batch in ColumnReader().batches([record * copies], entity, NOW):
                score(batch.alerts)
        best = min(best, time.process_time() - began)
    return best / copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--entity", default="acme")
    parser.add_argument("shapes", nargs="*", default=SHAPES, help="by default, all")
    options = parser.parse_args()
    with ExitStack() as stack:
        score: Callable[[list], object] = len
        if options.home:
            from service.runtime.context import open_context
            from service.runtime.live import Live

            live = Live(stack.enter_context(open_context(options.home, {})))
            stack.enter_context(live.running())

            def score(alerts: list) -> object:
                return json_lines(live.score_columns(alerts))

        usual = [cost(sized(ordinary, size), options.entity, score) for size in SIZES]
        print(f"{'times an ordinary record':28}", *(f"{size >> 10:>6} KiB" for size in SIZES))
        print(f"{'(its milliseconds)':28}", *(f"{seconds * 1e3:10.2f}" for seconds in usual))
        worst = 0.0
        for name in options.shapes:
            costs = [cost(sized(SHAPES[name], size), options.entity, score) for size in SIZES]
            ratios = [own / base for own, base in zip(costs, usual, strict=True)]
            worst = max(worst, *ratios)
            print(f"{name:28}", *(f"{ratio:10.1f}" for ratio in ratios))
    print(f"worst: {worst:.1f}, against a bound of {BOUND}")
    raise SystemExit(worst > BOUND and options.home is not None)


if __name__ == "__main__":
    main()
