import random
from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest

from alerts.alert import Alert, Details
from alerts.errors import TriageError
from alerts.files.sources import file_chunks
from alerts.reading import Reader
from tests.cases import by_column, judged
from tests.fleet import KEY, NOW
from tests.reference import reference
from triage.cases import tags
from triage.cases.batch import CaseBatch
from triage.cases.case import MOST_ADDRESSES, OTHERS
from triage.cases.grouping import MOST_EXAMPLES, MOST_UNVOUCHED, begin, join
from triage.cases.sampling import DISTINCT_CONTENTS
from triage.cases.summing import updates_of
from triage.engine import Engine, EntityState
from triage.policy import Policy


class Filed:
    """A case beside the alert in each of its slots."""

    def __init__(self, *pairs):
        self.case, self.slots = None, {}
        if pairs:
            self.add(*pairs)

    def add(self, *pairs):
        batch = CaseBatch()
        batch.add(by_column(*pairs))
        return self.write(batch)

    def write(self, batch):
        [([update], occurrences, *_)] = updates_of(batch, ["e"], 1)
        self.case = self.case or begin(update, 0)
        entering = occurrences.rows["incident"] != 0
        self.slots |= join(self.case, update, occurrences, entering, 1).examples
        return self.case.status

    def labelled(self, seen=None):
        return {self.slots[slot].content for slot in self.case.decidable(seen)}

    def decide(self, outcome):
        case = self.case
        case.decide(outcome, [case.examples[slot].number for slot in case.decidable()])
        case.cover(case.count)
        return self


def each(*contents, **more):
    return [judged(content, **more) for content in contents]


def test_a_flood_of_one_content_has_one_example():
    filed = Filed(*each(*[b"scan"] * 500))
    assert (filed.case.count, filed.labelled()) == (500, {b"scan"})


def test_the_riskiest_alert_is_an_example_however_late_it_comes():
    filed = Filed(*(judged(b"%d" % n, risk=0.2, pattern=str(n)) for n in range(50)))
    filed.add(judged(b"worst", risk=0.9))
    filed.add(judged(b"mild", risk=0.3))
    assert b"worst" in filed.labelled()
    assert len(filed.labelled()) == MOST_EXAMPLES
    assert (filed.case.rank, filed.case.preview) == (0.9, b"worst")


def test_each_pattern_has_an_example_before_one_has_several():
    hosts = [judged(b"", pattern=f"{1 + n % 12:016x}") for n in range(100)]
    assert len({example.pattern for example in Filed(*hosts).case.examples}) == 12
    many = [*each(*(b"%d" % n for n in range(30))), judged(b"rare", pattern="f" * 16)]
    assert b"rare" in Filed(*many).labelled()


def test_a_batch_holds_few_of_many_alerts_and_counts_all():
    batch, contents = CaseBatch(), [b"%1000d" % number for number in range(300)]
    for pairs in (each(*contents), each(b"worst", risk=0.4, src_ip="192.0.2.2"), each(*contents)):
        batch.add(by_column(*pairs))
    assert sum(map(len, batch.kept)) == DISTINCT_CONTENTS + 1
    (filed := Filed()).write(batch)
    assert filed.case.sources == {"192.0.2.1": 600, "192.0.2.2": 1}


def test_a_novel_alert_is_not_hidden_among_those_that_would_have_closed():
    filed = Filed(*each(b"a", b"b", b"c", b"d", risk=0.49, reason="shadow"))
    filed.add(judged(b"new rule", reason="novel"))
    assert (filed.case.opinion.reason, filed.case.preview) == ("novel", b"new rule")


@pytest.mark.parametrize(
    "new",
    [
        {"src_ip": "192.0.2.2"},
        {"dest_ip": "10.0.0.2"},
        {"host": "db"},
        {"user": "root"},
        {"pattern": "b" * 16},
        {"incident": "c" * 16},
        {"risk": 0.45},
        {"reason": "novel"},
    ],
)
def test_a_dismissed_case_comes_back_for_something_new_and_shows_it(new):
    filed = Filed(*each(b"a", b"b")).decide("false_positive")
    assert filed.add(*each(b"a", b"c")) == "decided"
    assert filed.add(judged(b"new", **new)) == "open"
    assert filed.labelled() == {b"new"}


@pytest.mark.parametrize("content", [b"the same bytes", b""])
def test_the_same_content_from_another_source_is_an_example_of_its_own(content):
    filed = Filed(judged(content, dest_port=22)).decide("attack")
    filed.add(judged(content, dest_port=22, src_ip="203.0.113.5"))
    assert [filed.slots[slot].details.src_ip for slot in filed.case.decidable()] == ["203.0.113.5"]


def test_an_escalation_that_nobody_dismissed_is_never_swallowed():
    filed = Filed(judged(b"harmless", action="escalate")).decide("false_positive")
    flood = each(*[b"harmless"] * 40, action="escalate")
    assert filed.add(*flood, judged(b"' or 1=1", action="escalate")) == "open"
    assert b"' or 1=1" in filed.labelled()


def test_an_attack_that_goes_on_stays_decided_until_it_returns_after_a_day():
    filed = Filed(judged(b"a", action="escalate")).decide("attack")
    assert filed.add(*each(*(b"%d" % n for n in range(200)), action="escalate")) == "decided"
    assert filed.add(judged(b"a", action="escalate", minute=25 * 60)) == "open"


def test_repeats_bring_a_case_back_only_if_the_engine_does_not_know_them():
    filed = Filed(judged(b"")).decide("false_positive")
    assert filed.add(*each(*[b""] * 500, reason="known", src_ip="192.0.2.9")) == "decided"
    filed.decide("false_positive")
    assert filed.add(*each(*[b""] * (MOST_UNVOUCHED - 1))) == "decided"
    assert filed.add(judged(b"")) == "open"
    assert len(filed.case.waiting()) == 1


@pytest.mark.parametrize(
    ("first", "later", "status"),
    [(b"", b"", "open"), (b"a", b"b", "open"), (b"a", b"a", "decided")],
)
def test_a_dismissal_does_not_mute_a_rare_rule(first, later, status):
    filed = Filed(judged(first)).decide("false_positive")
    assert filed.add(judged(later, minute=300)) == "decided"
    assert filed.add(judged(later, minute=600, reason="known")) == "decided"
    assert filed.add(judged(later, minute=601)) == status


def test_a_version_follows_the_examples_and_not_the_count():
    filed = Filed(judged(b"a"))
    version = filed.case.version
    filed.add(judged(b"a"))
    assert filed.case.version == version
    filed.add(judged(b"b"))
    assert filed.case.version > version


def test_a_replayed_audit_draw_is_still_one_alert():
    draw = judged(risk=0.99, audit=True)
    filed = Filed(draw, draw)
    filed.add(draw)
    assert (filed.case.count, filed.case.rank) == (1, 0)


def test_sources_are_bounded_and_none_is_uncounted():
    filed = Filed(*(judged(src_ip=f"host {n}") for n in range(MOST_ADDRESSES + 20)))
    filed.add(judged(src_ip="last"))
    assert len(filed.case.sources) == MOST_ADDRESSES + 1
    assert filed.case.sources[OTHERS] == 21
    assert sum(filed.case.sources.values()) == filed.case.count


@pytest.mark.parametrize("seed", range(30))
def test_whatever_happened_to_a_case_it_can_be_decided(seed):
    draw, filed, history = random.Random(seed), Filed(judged()), []
    case = filed.case

    def drawn():
        traits = {"src_ip": str(draw.randrange(20)), "pattern": str(draw.randrange(1, 21))}
        return judged(b"%d" % draw.randrange(9), risk=draw.random() / 2, **traits)

    for _ in range(60):
        step = draw.choice(("join", "join", "decide", "undo"))
        if step == "join":
            filed.add(*(drawn() for _ in range(draw.randint(1, 6))))
        elif step == "decide":
            history.append(case.progress())
            filed.decide(draw.choice(("attack", "false_positive")))
        elif history:
            case.restore(history.pop())
        assert filed.labelled()
        assert len({e.number for e in case.examples}) == len(case.examples) <= MOST_EXAMPLES


def test_what_looks_like_an_attack_never_shares_a_case_with_what_does_not():
    unlike = [
        {},
        {"verdict": "abstain", "p_attack": 0.7},
        {"trigger": "burst"},
        {"action": "escalate", "family": "xss"},
        {"action": "escalate", "family": "sql-injection"},
    ]
    assert len({judged(**traits)[1].case for traits in unlike}) == len(unlike)
    alike = [
        {},
        {"dest_ip": "10.0.0.9", "pattern": "b" * 16},
        {"content": b"x"},
        {"reason": "known"},
    ]
    assert len({judged(**traits)[1].case for traits in alike}) == 1


def test_two_audit_draws_that_reuse_an_id_are_two_cases():
    engine = Engine(KEY, {}, {"e": EntityState(Policy(audit_rate=1.0))}, ())
    pair = [Alert("1", "e", Details("native", "7"), "payload", text) for text in (b"a", b"b")]
    assert len({verdict.case for verdict in engine.score(pair, NOW, False)}) == 2


@pytest.mark.parametrize("kind", [IPv4Address, IPv6Address])
def test_a_network_finds_exactly_its_addresses(kind):
    draw, width = random.Random(0), kind(0).max_prefixlen
    for _ in range(500):
        inside = draw.getrandbits(width)
        network = ip_network(f"{kind(inside)}/{draw.randint(0, width)}", strict=False)
        address = kind(inside ^ (1 << draw.randrange(width)))
        stored = tags.of_parties(address.exploded, None, None, None)
        assert any(text in stored for text in tags.sought(str(network))) == (address in network)


def test_spellings_of_an_address_meet_and_a_wrong_network_is_named():
    for spellings in (("10.0.0.1", "::ffff:10.0.0.1"), ("fe80::1%eth0", "[FE80:0::1]")):
        assert len(set(map(tags.of_address, spellings))) == 1
    assert tags.sought("::ffff:10.0.0.0/120") == tags.sought("10.0.0.0/24")
    with pytest.raises(TriageError, match=r"10\.0\.0\.0/33"):
        tags.sought("10.0.0.0/33")


def test_real_alerts_make_few_cases_and_none_mixes_rules():
    chunks = file_chunks(reference("data/alerts/cptc2017-eve.jsonl.gz"))
    alerts = [a for batch in Reader().batches(chunks, "e", NOW) for a in batch.alerts]
    verdicts = [v for v in Engine(KEY, {}, {}, ()).score(alerts, NOW, False) if not v.audit]
    pairs = {(v.case, v.alert.rule_id) for v in verdicts}
    assert len(pairs) == len({case for case, _ in pairs}) <= 2 * len({rule for _, rule in pairs})
