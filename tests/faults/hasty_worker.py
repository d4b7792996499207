"""The real command with its commit order broken on purpose: offsets first, the work after."""

from service.cli.main import main
from service.stream.checkpoint import Checkpoint

deliver = Checkpoint.deliver


async def commit_then_deliver(self, pieces):
    await self.commit({piece.partition: piece.end for piece in pieces})
    await deliver(self, pieces)


if __name__ == "__main__":
    Checkpoint.deliver = commit_then_deliver
    main()
