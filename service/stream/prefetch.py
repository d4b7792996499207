"""How far fetching may run ahead of scoring.

aiokafka would fetch for each partition that has nothing waiting. So whenever scoring pauses in a
backlog, as it does for a write, megabytes of every partition would pile up.
"""

from collections.abc import Mapping

from aiokafka import TopicPartition

FLOOD_BYTES, MOST_BYTES = 8 << 20, 24 << 20
"""Floods are fetched until so much waits, and the other partitions for longer, so that no flood
keeps them waiting. One fetch from each broker may come on top."""
FLOOD_RECORDS = 1024
"""A partition with a longer lag is a flood."""


def withheld(lags: Mapping[TopicPartition, int], waiting_bytes: int) -> set[TopicPartition]:
    """The partitions to leave out of the next fetches."""
    if waiting_bytes >= MOST_BYTES:
        return set(lags)
    if waiting_bytes >= FLOOD_BYTES:
        return {partition for partition, lag in lags.items() if lag > FLOOD_RECORDS}
    return set()
