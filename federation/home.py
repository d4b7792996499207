"""One home as one voter among homes. Its entities vote first, and only their result leaves it."""

from collections.abc import Mapping, Sequence
from statistics import fmean, geometric_mean

from alerts.labels.label import Label
from federation.messages import RoundRequest
from federation.rule import TrustRule
from federation.statistics import join_statistics
from federation.update import Update, check, check_tensors, shapes_of
from federation.voters import PreparedVoters, Voters
from federation.weighing import Reputation, weigh_updates
from models.protocol import Learner, PrivateTrainer, Tensors


class HomeVoter:
    """Serves one run. It keeps the encoded labels between rounds, and can begin at any round."""

    def __init__(
        self, learner: Learner, labels: Mapping[str, Sequence[Label]], seed: int, rule: TrustRule
    ) -> None:
        self.learner = learner
        self.voters = Voters(learner, labels, seed)
        self.entities = self.voters.entities
        self._rule = rule
        self._prepared: PreparedVoters | None = None
        self._reputations: dict[str, Reputation] = {}

    def answer(self, request: RoundRequest) -> Update:
        if not self.voters.entities:
            return Update(0)
        if request.round_id.round == 0:
            own = list(self.voters.statistics().values())
            joined = join_statistics(own, self._rule == "robust", self.learner.moments)
            return Update(sum(update.labels for update in own), joined.tensors)
        prepared = self.prepared(request)
        updates, losses = prepared.vote(request.weights, request.round_id.round)
        result = weigh_updates(
            self._rule, request.weights, updates, self._reputations, prepared.validate
        )
        self._reputations = result.reputations
        return Update(
            prepared.labels,
            result.step,
            geometric_mean(loss + 1e-9 for loss in losses.values()),
            fmean(update.alignment_loss for update in updates.values()),
        )

    def prepared(self, request: RoundRequest) -> PreparedVoters:
        constants = checked_constants(self.learner, request)
        self._prepared = self._prepared or self.voters.prepared(constants)
        return self._prepared


class PrivateHomeVoter(HomeVoter):
    """Its entities are pooled, since a vote among them would not be private. It tells no loss, and
    as a coordinator it lends no label to the measuring of trust or to the reference."""

    def __init__(self, learner: Learner, entities: Sequence[str], trainer: PrivateTrainer) -> None:
        super().__init__(learner, {}, 0, "robust")
        self.entities = tuple(entities)
        self._trainer = trainer

    def answer(self, request: RoundRequest) -> Update:
        if request.round_id.round == 0:
            return Update(*self._trainer.statistics())
        weights, seed = request.weights, request.seed * 1000 + request.round_id.round
        trained = self._trainer.train(weights, checked_constants(self.learner, request), seed)
        return Update(1, {name: trained[name] - weights[name] for name in weights}, 0.0, 1.0)


def checked_constants(learner: Learner, request: RoundRequest) -> Tensors:
    """It checks the request first, because the kernels do not check their indices."""
    statistics = request.statistics
    check_tensors(statistics.tensors, shapes_of(learner.statistics([])), statistics=True)
    check(statistics, shapes_of(statistics.tensors))
    constants = learner.constants(statistics.tensors, statistics.labels)
    check_tensors(request.weights, shapes_of(learner.initial(constants, request.seed)))
    return constants
