import hashlib
from urllib.parse import quote_from_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alerts.alert import Alert, Details
from alerts.errors import TriageError
from encoders.key import Key
from encoders.payload import VERSION, encode

KEY = Key(bytes(range(16)))
REQUEST = (
    b"GET /item?id=7%27+OR+1=1--&ref=0123456789abcdef00 HTTP/1.1\r\nHost: shop.example\r\n\r\n"
)

seeded = settings(derandomize=True, deadline=None, max_examples=100)
contents = st.binary(max_size=80) | st.text("=& \n0a%get/", max_size=200).map(str.encode)


def alert(content, **details):
    return Alert("a", "e", Details("native", **details), "payload", content)


def buckets(*alerts, key=KEY):
    encoded = encode(key, alerts)
    return [
        sorted(encoded.buckets[encoded.bounds[row] : encoded.bounds[row + 1]].tolist())
        for row in range(len(alerts))
    ]


def test_golden_vectors():
    """Stored bundles depend on these. If they must change, so must `VERSION`."""
    long, binary = buckets(alert(REQUEST, rule_id="7", dest_port=80), alert(bytes(range(256))))
    assert VERSION == 1
    assert buckets(alert(b""), alert(b"a=1", rule_id="7", dest_port=80)) == [
        [55071],
        [1679, 3078, 3647, 14949, 17469, 17608, 18634, 21645, 34973, 36481, 37322, 46509, 55200],
    ]
    assert (
        hashlib.sha256(repr((long, binary)).encode()).hexdigest()[:32]
        == "8f00c355e2ecbdf1dcb510f464f8dc61"
    )


@seeded
@given(st.lists(contents, min_size=1, max_size=6))
def test_an_alert_is_encoded_alike_in_any_batch(batch):
    alerts = [alert(content) for content in batch]
    together = buckets(*alerts)
    assert together == [buckets(one)[0] for one in alerts]
    assert all(len(row) == len(set(row)) > 0 for row in together)


@seeded
@given(contents)
def test_percent_encoding_and_letter_case_change_nothing(content):
    encoded = quote_from_bytes(quote_from_bytes(content, "").encode(), "").encode()
    plain, *disguised = buckets(alert(content), alert(encoded), alert(content.swapcase()))
    assert disguised == [plain, plain]


def test_another_key_gives_unrelated_buckets():
    [ours], [theirs] = buckets(alert(REQUEST)), buckets(alert(REQUEST), key=Key(bytes(16)))
    assert len(set(ours) & set(theirs)) <= 2


def test_rule_and_port_have_namespaces_of_their_own():
    nothing, *others = buckets(
        alert(b""), alert(b"", rule_id="80"), alert(b"", dest_port=80), alert(b"80")
    )
    rule, port, text = (set(row) - set(nothing) for row in others)
    assert len(rule) == len(port) == 1
    assert len(rule | port | text) == 2 + len(text)


def test_addresses_and_passing_ports_are_no_features():
    bare, placed = buckets(alert(b"x"), alert(b"x", src_ip="192.0.2.1", dest_port=50123))
    assert bare == placed


def test_fingerprints_ignore_ids_but_not_rules_or_punctuation():
    alerts = [alert(b"id=12"), alert(b"id=34"), alert(b"id=12'"), alert(b"id=12", rule_id="1")]
    first, renumbered, quoted, other_rule = encode(KEY, alerts).fingerprints
    assert first == renumbered
    assert len({first, quoted, other_rule}) == 3


def test_a_key_hides_its_secret_and_checks_its_length():
    assert "\\x01" not in repr(KEY)
    with pytest.raises(TriageError, match="16 bytes"):
        Key(b"short")
