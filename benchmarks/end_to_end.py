"""Real alerts through real Kafka and Redis, sent with kcat: do the service and `score` agree?"""

import argparse
import gzip
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.commands import Record, learn, read, verdicts
from service.access import tokens
from tests.servers.kafka import Kafka
from tests.servers.redis import Redis
from tests.service.stream.rig import Rig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    test, lines = read(data / "federation/test.jsonl.gz"), defaultdict(list)
    for alert in test:
        lines[alert["entity"]].append(json.dumps(alert).encode())
    with gzip.open(data / "alerts/cptc2017-eve.jsonl.gz") as eve:
        lines["cptc"] = eve.read().splitlines()

    with tempfile.TemporaryDirectory() as folder, Kafka() as kafka, Redis() as redis:
        rig = Rig(kafka, Path(folder), redis_url=redis.url)
        learn(rig.home, read(data / "federation/history.jsonl.gz"))
        scored = verdicts(rig.home, test)
        with rig.context() as context:
            token = tokens.create(context, "admin", "benchmark")[1]
        with rig.process("serve") as server:
            for entity, own in lines.items():
                kcat = ["kcat", "-P", "-b", kafka.bootstrap, "-t", rig.topic("alerts", entity)]
                subprocess.run(kcat, input=b"\n".join(own), check=True)
            rig.await_committed(*lines)
            coverage = server.get("/v1/coverage", token).json()["entities"]
            for line in server.log.read_text().splitlines():
                if '"level": "info"' not in line:
                    print(f"the server logged: {line}")
        written = {entity: rig.verdicts(entity) for entity in lines}
        print(f"profiles in Redis: {redis.size()}")

    streamed = {entity: first_deliveries(own) for entity, own in written.items()}
    repeats = sum(len(written[entity]) - len(own) for entity, own in streamed.items())
    print(f"verdicts written again: {repeats:,}")
    by_id = {(v["entity"], v["id"]): v for own in streamed.values() for v in own}
    same = sum(by_id[v["entity"], v["id"]] | {"source": 0} == v | {"source": 0} for v in scored)
    cptc, total = len(streamed["cptc"]), sum(map(len, streamed.values()))
    print(f"test alerts: {len(test):,} in, {total - cptc:,} out, {same:,} as `score` gives them")
    print(f"Suricata alerts: {len(lines['cptc']):,} in, {cptc:,} out")
    exact = sum(
        +Counter(each["reasons"]) == Counter(v["reason"] for v in streamed[each["entity"]])
        for each in coverage
    )
    print(f"entities whose REST coverage equals their verdict topic: {exact} of {len(lines)}")


def first_deliveries(written: list[Record]) -> list[Record]:
    """A worker that loses its partitions, as on a starved machine, repeats verdicts."""
    first: dict[tuple[int, int], Record] = {}
    for verdict in written:
        first.setdefault((verdict["source"]["partition"], verdict["source"]["offset"]), verdict)
    return list(first.values())


if __name__ == "__main__":
    main()
