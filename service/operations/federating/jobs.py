"""What `serve` does for a federation. A worker does none of it, since training loads torch."""

from service.operations.context import Context
from service.operations.federating import membership
from service.operations.federating.coordinator import Coordinator
from service.operations.federating.participant import Participant
from service.operations.schedule import Job

_EVERY_SECONDS = 0.5


def federation_jobs(context: Context) -> list[Job]:
    coordinator, participant = Coordinator(context), Participant(context)
    return [
        Job(
            "coordinate",
            _EVERY_SECONDS,
            lambda _: coordinator.step(),
            pending=lambda _: coordinator.pending(),
        ),
        Job("take part", _EVERY_SECONDS, lambda _: participant.step(), pending=membership.read),
    ]
