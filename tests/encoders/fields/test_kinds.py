"""What a value holds, which names are private, and when two requests have one shape."""

from urllib.parse import quote

import pytest

from encoders.fields.kinds import Holds
from encoders.fields.split import split
from encoders.fields.tree import QUERY
from encoders.key import Key
from tests.encoders.fields.requests import KEY, alert, get, post, taken_apart


def kinds(value):
    fields = taken_apart(get(b"/?q=" + quote(value).encode()))
    return Holds(int(fields.kinds[fields.places == QUERY][0]))


@pytest.mark.parametrize(
    ("usual", "unusual", "new"),
    [
        ("1-2", "-1", Holds.NEGATIVE_NUMBER),
        ("10.50", "0.00", Holds.ZERO),
        ("10.50", "-.5", Holds.NEGATIVE_NUMBER),
        ("1.2.3", "0.01", Holds.FRACTION),
        ("12", "4294967296", Holds.HUGE_NUMBER),
        ("a1", "1e309", Holds.HUGE_NUMBER),
        ("a b", "a\nb", Holds.LINE_BREAK),
        ("a.b/c", "../c", Holds.TWO_DOTS),
        ("https://a.example/", "gopher://a.example/", Holds.OTHER_URL),
        ("a", "", Holds.NOTHING),
    ],
)
def test_an_unusual_value_holds_a_new_kind(usual, unusual, new):
    assert kinds(unusual) & ~kinds(usual) == new


@pytest.mark.parametrize(
    ("network", "hosts"),
    [
        (Holds.PRIVATE_ADDRESS, ["10.1.2.3", "172.31.0.1:80", "192.168.0.1", "[fd12::1]"]),
        (Holds.PUBLIC_ADDRESS, ["172.32.0.1", "198.51.100.7", "[2001:db8::1]"]),
        (Holds.LOOPBACK_ADDRESS, ["127.1", "0", "LocalHost", "[::1]", "017700000001"]),
        (
            Holds.LINK_LOCAL_ADDRESS,
            ["169.254.1.2", "2851995906", "0xa9.0xfe.1.2", "0251.0376.1.2", "u@169.254.1.2"],
        ),
        (
            Holds.LINK_LOCAL_ADDRESS,
            ["[fe80::1]", "[::ffff:169.254.1.2]", "169.254.1.2.dns.example"],
        ),
    ],
)
def test_an_address_is_known_by_its_network_in_any_spelling(network, hosts):
    assert all(network in kinds(f"http://{host}/x") for host in hosts)


def test_escapes_that_decoding_hides_are_kinds_too():
    space, plus, twice = taken_apart(get(b"/?q=a+b&q=a%2Bb&q=a%2520b")).kinds[2:5]
    assert (plus & ~space, twice & ~space) == (Holds.PLUS_SIGN, Holds.ESCAPED_PERCENT)


def test_a_name_or_a_version_is_no_address():
    addresses = sum(kind for kind in Holds if kind.name.endswith("_ADDRESS"))
    assert not any(kinds(text) & addresses for text in ("http://3m.example", "v/1.2.3.4", "1.2.3"))


def test_credentials_and_hosts_are_private_and_so_is_all_within_them():
    body = b'{"user":"a","Password":"b","auth":{"value":"c"},"api_key":"d","side":"e"}'
    fields = taken_apart(post(body, b"Host: f", b"Cookie: theme=g", b"Accept: h"))
    flags = fields.values.private[fields.numbers]
    private = [field.value for field, flag in zip(fields.of_alert(0), flags, strict=True) if flag]
    assert sorted(private) == [b"b", b"c", b"d", b"f", b"g"]


def test_a_shape_is_the_route_and_the_set_of_names():
    first, *others = taken_apart(
        get(b"/orders/17/items?a=1&b[0]=2"),
        get(b"/Orders/0b0e7a1c-aaaa-4bcd-8e21-52f1c3a9d777/items?b[12]=x&a=y&a=z"),
        get(b"/orders/17/items?a=1&b[0]=2").replace(b"Host", b"Cookie: c=1\r\nOther"),
        get(b"/orders/17/notes?a=1&b[0]=2"),
        get(b"/orders/17/items?a=1&b[0]=2&debug=1"),
        get(b"/orders/17/items?a=1&b[0]=2").replace(b"GET", b"PUT"),
    ).shapes
    assert [other == first for other in others] == [True, True, False, False, False]


def test_names_and_shapes_outlast_the_key_but_what_the_model_sees_is_keyed():
    alerts = [alert(get(b"/a?b=1"))]
    ours, theirs = split(KEY, alerts), split(Key(bytes(16)), alerts)
    assert [*ours.names, *ours.shapes] == [*theirs.names, *theirs.shapes]
    assert not {*ours.values.names} & {*theirs.values.names}


def test_a_value_that_repeats_is_listed_once():
    fields = taken_apart(get(b"/?a=1"), get(b"/?a=x&b=1"))
    assert (len(fields.numbers), len(fields.values.names)) == (9, 6)


def test_values_that_differ_only_in_digits_are_one_unless_their_kinds_differ():
    fields = taken_apart(get(b"/?a=1&a=7&a=0&a=10.0.0.1&a=11.0.0.1"))
    assert len(set(fields.numbers[fields.places == QUERY])) == 4
