import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alerts.alert import Alert, Details
from encoders.normalise import normalise
from models.concepts.automaton import Automaton
from models.concepts.catalogue import catalogue
from models.concepts.concept import Concept
from models.concepts.indicators import Indicators, compiled
from models.concepts.spelling import spell
from models.family import families_without_model


def concept(name, *indicators, **rest):
    return Concept(name, "goal", "symptoms", "evasion", indicators, **rest)


def families(indicators, *contents, rule_name=None):
    details = Details("native", rule_name=rule_name)
    alerts = [Alert("a", "e", details, "payload", content) for content in contents]
    return families_without_model(indicators, indicators.find(normalise(contents), alerts)).rows()


@pytest.mark.parametrize(
    ("indicator", "content", "matches"),
    [
        ("union select", b"1+UNION%20%20%2553elect+2", True),
        ("union select", b"unionselect", False),
        ("union select", b"reunion selected", False),
        ("' or '", b"a'or'b", True),
        ("nmap", b"(Nmap/7)", True),
        ("nmap", b"munmap", False),
        ("zorblaxian", b"xxzorblaxianxx", True),
        ("rO0AB*", b"d=rO0ABXNy", True),
        ("rO0AB", b"d=rO0ABXNy", False),
        ("198.51.100.23", b"http://198.51.100.23/", True),
        ("198.51.100.23", b"http://198.51.100.24/", False),
        ("198.51.100.23", b"http://198.51.100.231/", False),
        ("CVE-2031-1234", b"/cve-2030-4321", False),
        ("0123456789abcdef0123", b"h=0123456789ABCDEF0123", True),
        ("0123456789abcdef0123", b"h=fedcba98765432100123", False),
        ("%2e%2e%2f", b"/a/../b", True),
        ("a.*b[", b"xa.*b[ a.*b[", True),
        ("a.*b[", b"axxb[", False),
        ("攻撃", b"q=%E6%94%BB%E6%92%83", True),
    ],
)
def test_what_an_indicator_matches(indicator, content, matches):
    assert families(Indicators([concept("x", indicator)]), content) == ["x" if matches else None]


def test_a_match_never_spans_two_alerts():
    indicators = Indicators([concept("x", "evil-tool")])
    assert families(indicators, b"evil-", b"tool", b"", b"a", b"evil-tool") == [None] * 4 + ["x"]


def test_hints_count_only_together_and_once_each():
    indicators = Indicators([concept("x", "sure", hints=("one", "two", "three"))])
    assert families(indicators, b"one one one two", b"one two three") == [None, "x"]


def test_an_added_concept_outranks_stronger_evidence_for_a_shipped_one():
    attack = b"/x?id=1' union select null,null,null from information_schema.tables-- zorb"
    assert families(compiled(catalogue()), attack) == ["sql-injection"]
    assert families(Indicators([*catalogue(), concept("z", "zorb", added=True)]), attack) == ["z"]


def test_the_rule_names_the_family_of_an_alert_without_content():
    rule_name = "ET WEB_SERVER Possible SQL Injection Attempt"
    assert families(compiled(catalogue()), b"", rule_name=rule_name) == ["sql-injection"]


def test_whole_content_outweighs_what_its_rule_suspects():
    indicators, contents = compiled(catalogue()), (b"q=oak table", b"q=<script>alert(1)")
    assert families(indicators, *contents, rule_name="SQL Injection Attack") == [None, "xss"]
    assert families(indicators, b"\x16\x03", rule_name="Possible DNS tunnel") == ["dns-tunnel"]


def test_no_concepts_name_nothing():
    assert families(Indicators([]), b"union select") == [None]


def as_regex(indicator):
    """The same rules for short words, written another way."""
    tokens = re.findall(r"[a-z0-9]+|[^ ]", indicator)
    words = (rf"(?<![a-z0-9]){t}(?![a-z0-9])" if t.isalnum() else re.escape(t) for t in tokens)
    return " *".join(words)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.text("ab1 -(", min_size=1, max_size=5).filter(str.strip), max_size=6),
    st.lists(st.text("aab1 -(", max_size=30), max_size=6),
)
def test_the_automaton_agrees_with_regular_expressions(indicators, texts):
    hits = Automaton([spell(i) for i in indicators]).find(normalise([t.encode() for t in texts]))
    for row, text in enumerate(texts):
        expected = [n for n, i in enumerate(indicators) if re.search(as_regex(i), text)]
        assert sorted(hits.found[hits.bounds[row] : hits.bounds[row + 1]]) == expected
