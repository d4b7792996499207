"""Content is taken apart as its server would, and no part of it is lost."""

import base64
import gzip
import json
import re
import zlib
from urllib.parse import quote_from_bytes, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from encoders.fields.split import split
from encoders.fields.tree import MOST_NODES
from tests.encoders.fields.requests import KEY, alert, get, pairs, post, taken_apart

seeded = settings(derandomize=True, deadline=None, max_examples=200)
ATTACK = b'7\' or <b>"x"=1 --'
PIECES = [
    *(b"GET /", b"POST /a?", b" HTTP/1.1\r\n", b"HTTP/1.1 200 OK\n", b"\r\n", b"\n", b"Cookie: "),
    *(b"Content-Encoding: gzip\n", b"Transfer-Encoding: chunked\n", b"--b\r\n", b"Content-"),
    *(
        b' name="',
        b'; filename="',
        b"<?xml",
        b"<![CDATA[",
        b"]]>",
        b"\\u00",
        b"\\u{",
        b"&#x",
        b"&lt",
    ),
    *(b"PHNjcmlwdD5hbGVydCgx", b"3c7363726970743e", b"http://", b"0x7f.", b"true", b"\xef\xbc"),
    *(bytes([byte]) for byte in b'{}[]":,&=%;<>/\\ a27e-.\xc0\xaf'),
]
contents = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join) | st.binary(max_size=80)
names = st.text("abcXY_", min_size=1, max_size=6)
texts = st.text(" '\"<>(){}=/,;!é中\n", max_size=12).map("~{}~".format)
documents = st.recursive(
    texts | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
)


def test_a_request_is_its_method_path_query_headers_cookies_and_body():
    request = (
        b"POST /a%20b?x=1&y=%27 HTTP/1.1\r\nHost: h\r\nCookie: s=1; t=2\r\n\r\nuser=al&note=a%26b"
    )
    found = taken_apart(b"other", request).of_alert(1)
    assert [(f.place, f.name, f.value, request[f.start : f.end]) for f in found] == [
        ("method", "", b"POST", b"POST"),
        ("path", "", b"/a b", b"/a%20b"),
        ("query", "x", b"1", b"1"),
        ("query", "y", b"'", b"%27"),
        ("header", "Host", b"h", b"h"),
        ("cookie", "s", b"1", b"1"),
        ("cookie", "t", b"2", b"2"),
        ("body", "user", b"al", b"al"),
        ("body", "note", b"a&b", b"a%26b"),
    ]


def test_other_content_is_a_field_for_each_line():
    content = b"session opened for root\ndns.rrname: a.example\nprocess.command_line: id -u"
    assert pairs(content) == [
        ("", b"session opened for root"),
        ("dns.rrname", b"a.example"),
        ("process.command_line", b"id -u"),
    ]
    assert taken_apart(content, get(b"/"), b"", b"GET /").http.tolist() == [0, 1, 0, 1]


def test_a_body_may_run_straight_into_the_next_request():
    assert pairs(post(b"a=1") + get(b"/next?b=2"), "path", "body", "query") == [
        ("", b"/in"),
        ("a", b"1"),
        ("", b"/next"),
        ("b", b"2"),
    ]


def test_xml_and_multipart_give_their_texts_and_their_markup():
    xml = b'<?xml version="1.0"?><!ENTITY e SYSTEM "file:///x"><a><b>1 &lt; 2</b></a>'
    assert {("b", b"1 < 2"), ("", b'<!ENTITY e SYSTEM "file:///x">')} <= {*pairs(post(xml))}
    part = b'--b\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    body = part % (b"doc", b'; filename="a.php"', b"<?php\n1") + part % (b"n", b"", b"2") + b"--b--"
    assert {("filename", b"a.php"), ("doc", b"<?php\n1"), ("n", b"2")} <= {*pairs(post(body))}


@pytest.mark.parametrize(
    "content",
    [
        get(b"/?" + quote_from_bytes(ATTACK).encode()),
        post(b"{%s:1}" % json.dumps(ATTACK.decode()).encode()),
    ],
)
def test_a_name_that_could_be_an_attack_is_a_value(content):
    assert ATTACK in [value for _, value in pairs(content)]


@seeded
@given(st.dictionaries(names, texts, min_size=1, max_size=5))
def test_a_form_gives_what_was_encoded(form):
    encoded = urlencode(form, quote_via=lambda text, *_: quote_from_bytes(text.encode())).encode()
    expected = [(name, text.encode()) for name, text in form.items()]
    assert pairs(get(b"/?" + encoded), "query") == pairs(post(encoded), "body") == expected


@seeded
@given(documents, st.booleans(), st.integers(0, 2))
def test_json_gives_its_leaves_by_their_keys_however_it_is_nested(document, escaped, nestings):
    def leaves(node, path):
        if isinstance(node, dict):
            return [leaf for key in node for leaf in leaves(node[key], [*path, key])]
        if isinstance(node, list):
            return [leaf for item in node for leaf in leaves(item, path)]
        return [(".".join(path), str(node).encode())]

    body = json.dumps({"d": document}, ensure_ascii=escaped)
    for _ in range(nestings):
        body = json.dumps({"d": body})
    assert pairs(post(body.encode()), "body") == leaves(document, ["d"] * (nestings + 1))


SPELLINGS = {
    "percent, three times": lambda text: b"".join(b"%%2525%02x" % byte for byte in text),
    "base64": base64.b64encode,
    "base64 for URLs": lambda text: base64.urlsafe_b64encode(text).rstrip(b"="),
    "base64, twice": lambda text: base64.b64encode(base64.b64encode(text)),
    "base64 of UTF-16": lambda text: base64.b64encode(text.decode().encode("utf-16-le")),
    "base64 in a data URL": lambda text: b"data:text/html;base64," + base64.b64encode(text),
    "hex": lambda text: text.hex().encode(),
    "hex, as in SQL": lambda text: b"0x" + text.hex().upper().encode(),
    "decimal entities": lambda text: b"".join(b"&#%07d" % byte for byte in text),
    "hex entities": lambda text: b"".join(b"&#x%x;" % byte for byte in text),
    "named entities": lambda text: text.replace(b"<", b"&lt;").replace(b"'", b"&apos;"),
    "unicode escapes": lambda text: b"".join(b"\\u%04x" % byte for byte in text),
    "byte escapes": lambda text: b"".join(b"\\x%02x" % byte for byte in text),
    "IIS's escapes": lambda text: b"".join(b"%%u%04X" % byte for byte in text),
    "overlong UTF-8": lambda text: text.replace(b"<", b"\xc0\xbc"),
    "full-width forms": lambda text: text.replace(b"<", "\uff1c".encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_plain_value(spelling):
    request = get(b"/?q=" + quote_from_bytes(SPELLINGS[spelling](ATTACK)).encode())
    assert ("q", ATTACK) in pairs(request)
    assert ATTACK in taken_apart(request).searchable().string(0)


@pytest.mark.parametrize("word", [b"checkout", b"20232425", b"d41d8cd98f00b204e9800998ecf8427e"])
def test_words_numbers_and_digests_are_not_unpacked(word):
    assert pairs(get(b"/?q=" + word), "query") == [("q", word)]


FORM = b"q=" + quote_from_bytes(ATTACK).encode()


def gzipped(body):
    """With no time in it, since test processes must agree on each test's name."""
    return gzip.compress(body, mtime=0)


def chunked(body):
    return b"4\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (body[:4], len(body) - 4, body[4:])


@pytest.mark.parametrize(
    "content",
    [
        post(gzipped(FORM), b"Content-Encoding: gzip"),
        post(gzipped(FORM[:5]) + gzipped(FORM[5:]), b"CONTENT-ENCODING: x-gzip"),
        post(gzipped(FORM)),
        post(zlib.compress(FORM), b"Content-Encoding: deflate"),
        post(zlib.compress(FORM)[2:-4], b"Content-Encoding: deflate"),
        post(chunked(FORM), b"Transfer-Encoding: chunked"),
        post(chunked(gzipped(FORM)), b"Transfer-Encoding: chunked", b"Content-Encoding: gzip"),
        post(FORM.decode().encode("cp037"), b"Content-Type: text/plain; charset=ibm037"),
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzipped(FORM),
    ],
)
def test_a_wrapped_body_is_unwrapped(content):
    assert ("q", ATTACK) in pairs(content)
    assert not taken_apart(content).partial[0]


@pytest.mark.parametrize(
    "content",
    [
        post(b"\x8b\x02\x80q=1\x03", b"Content-Encoding: br"),
        post(b"q=1", b"Content-Encoding: gzip"),
        post(gzipped(FORM)[:-12], b"Content-Encoding: gzip"),
        post(gzipped(bytes(1 << 22)), b"Content-Encoding: gzip"),
        post(chunked(FORM)[:-5], b"Transfer-Encoding: chunked"),
        post(b"q=1", b"Content-Type: text/plain; charset=x-unheard-of"),
        get(b"/?q=%" + b"25" * 20 + b"27"),
        get(b"/?" + b"a=1&" * MOST_NODES),
        post(b'{"a":' * MOST_NODES * 2),
    ],
    ids=range(9),
)
def test_what_cannot_be_undone_or_exceeds_a_limit_is_partial(content):
    assert taken_apart(get(b"/"), content, get(b"/")).partial.tolist() == [False, True, False]


def test_a_body_that_the_sensor_decoded_may_keep_its_header():
    rebuilt = alert(post(FORM, b"Content-Encoding: gzip"), "rebuilt")
    assert not split(KEY, [rebuilt]).partial[0]


@seeded
@given(st.lists(contents, min_size=1, max_size=5))
def test_an_alert_is_taken_apart_alike_in_any_batch(batch):
    def outcome(fields, alert):
        own = slice(fields.bounds[alert], fields.bounds[alert + 1])
        hashes = fields.names[own].tolist(), fields.kinds[own].tolist(), fields.shapes[alert]
        return fields.of_alert(alert), hashes, fields.partial[alert]

    together = taken_apart(*batch)
    for number, content in enumerate(batch):
        assert outcome(together, number) == outcome(taken_apart(content), 0)
        assert all(0 <= f.start <= f.end <= len(content) for f in together.of_alert(number))


@seeded
@given(contents, contents)
def test_no_word_is_lost_wherever_it_stands(before, after):
    fields = taken_apart(before + b" (zzzz) " + after)
    kept = b" ".join(field.name.encode() + field.value for field in fields.of_alert(0))
    assert re.search(b"zzzz", kept) or fields.partial[0]
