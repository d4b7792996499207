"""Two ways from labels to verdicts: in this process, and through the command line."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from alerts.labels.export import write_csv
from alerts.labels.label import Label
from benchmarks.attackers import Tamper, train_under
from benchmarks.entities import NOW, bundled, key_of
from benchmarks.flows.protocol import HOSTILE
from federation.rule import TrustRule
from models.concepts.catalogue import catalogue
from models.concepts.prototypes import shipped
from models.folds import place
from models.training.kinds import learner_for
from triage.engine import Engine, EntityState
from triage.fitting import fit_profile
from triage.policy import Policy
from triage.verdict import Verdict

PROGRAM = Path(sys.executable).with_name("soc-triage")


class InProcess:
    """What `train` and `score` do, without a home. It also keeps each round's report."""

    def __init__(
        self, history: Sequence[Label], rule: TrustRule, seed: int, *tampers: Tamper
    ) -> None:
        by_entity: dict[str, list[Label]] = {}
        for label in place(history):
            by_entity.setdefault(label.alert.entity, []).append(label)
        key, families = key_of(seed), {label.family for label in history if label.family}
        learner = learner_for("flow", key, shipped().covering(families))
        draft, self.rounds = train_under(learner, by_entity, seed, rule, HOSTILE, *tampers)
        bundle = bundled(draft, key)
        states = {
            entity: EntityState(Policy(), {"flow": fit_profile(bundle, own)}, {})
            for entity, own in by_entity.items()
        }
        self.engine = Engine(key, {"flow": bundle}, states, catalogue())

    def score(self, labels: Sequence[Label]) -> list[Verdict]:
        return self.engine.score([label.alert for label in labels], NOW, may_close=False)


class CommandLine:
    def __init__(self, history: Sequence[Label], seed: int, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.command = [PROGRAM, "--home", folder / "home"]
        self._file = folder / "flows.csv"
        self._run_on(history, "labels", "import")
        self._run("train", "--seed", str(seed))

    def score(self, labels: Sequence[Label]) -> list[Verdict]:
        return msgspec.json.Decoder(Verdict).decode_lines(self._run_on(labels, "score"))

    def _run_on(self, labels: Sequence[Label], *arguments: str) -> bytes:
        with self._file.open("w", newline="") as out:
            write_csv(labels, "flow", out)
        return self._run(*arguments, str(self._file))

    def _run(self, *arguments: str) -> bytes:
        done = subprocess.run([*self.command, *arguments], capture_output=True)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return done.stdout
