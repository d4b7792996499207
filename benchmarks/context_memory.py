"""Peak memory while each of an entity's alerts comes from a new source."""

import argparse
import resource
import tempfile
from datetime import timedelta
from ipaddress import IPv6Address
from pathlib import Path

from alerts.alert import Alert, Details
from alerts.times import spell
from service.entities import rules
from service.results.record import record_request
from service.results.summary import ScoredSummary
from service.runtime import shared_context
from service.runtime.context import Context, open_context
from service.runtime.live import Live

BATCH, READINGS = 5000, 8
ESCALATED_EVERY = 10
ENTITY, NETWORK = "flooded", int(IPv6Address("2001:db8::"))


def flood(first: int, time: str) -> list[Alert]:
    """Each source has a /64 of its own, and one in ten is escalated, so it opens an incident."""
    alerts = []
    for number in range(first, first + BATCH):
        rule = "probe" if number % ESCALATED_EVERY else "exploit"
        source = str(IPv6Address(NETWORK + (number << 64)))
        details = Details("native", rule, src_ip=source, dest_ip="198.51.100.10")
        alerts.append(Alert(str(number), ENTITY, details, "metadata", b"", time))
    return alerts


def take(context: Context, live: Live, alerts: list[Alert]) -> None:
    """As a worker and its background job do."""
    live.sync()
    verdicts = live.score_stream(alerts)
    live.publish()
    record_request(context, ScoredSummary.of(verdicts))
    shared_context.compact(context)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=1_000_000)
    sources = parser.parse_args().sources
    with tempfile.TemporaryDirectory() as home, open_context(Path(home), {}) as context:
        live, start = Live(context), context.now() - timedelta(hours=1)
        take(context, live, flood(0, spell(start)))
        rules.add(
            context, ENTITY, rules.RuleDraft.of(effect="escalate", rule_id="exploit"), "benchmark"
        )
        for first in range(BATCH, sources, BATCH):
            # All within an hour, so that nothing is forgotten for its age.
            take(context, live, flood(first, spell(start + timedelta(hours=first / sources))))
            if (first + BATCH) % (sources // READINGS) < BATCH:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
                print(f"{first + BATCH:,} sources: peak memory {peak:,.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
