"""Finds host names and addresses among a value's tokens, so that they can be hidden."""

from encoders.chunking import IS_WORD
from encoders.fields.scanning import IS_DIGIT, among
from encoders.kernel import Bytes, Hashes, Ints, inlined
from encoders.lexicon import Lexicon, is_top_level_domain, list_of

IN_HOST = among(".-_")

_IN_AUTHORITY = among(".-_:[]@!$%*~")
_GOES_ON = among(".-_:")
_IN_IPV6 = among("0123456789abcdef:")
_LONGEST_IPV6 = 40
_TOKENS_IN_IPV4 = 7


@inlined
def name_end(
    listed: Lexicon, text: Bytes, cuts: Ints, hashes: Hashes, first: int, private: bool
) -> tuple[int, bool]:
    """The token after the name that begins at token `first`, and whether it is a host or address.

    `cuts` are the bounds of all the tokens of `text`, and `hashes` their hashes. In a `private`
    value any dotted name is taken for a host.
    """
    start = cuts[first]
    if start >= 3 and (text[start - 3] == ord(":")) & (
        text[start - 2] == text[start - 1] == ord("/")
    ):
        last = first
        while last < len(hashes) and (IS_WORD[text[cuts[last]]] or _IN_AUTHORITY[text[cuts[last]]]):
            last += 1
        # In `php://input` or `file://etc`, the word is the attack.
        is_host = last > first + 1 or (last > first and not list_of(listed, hashes[first]))
        return max(last, first + 1), is_host
    after = cuts[first + 1]
    if not (IS_WORD[text[start]] and after < len(text) and _GOES_ON[text[after]]):
        return first + 1, False
    last, host_end = _dotted_name(listed, text, cuts, hashes, first, private)
    stop = _ipv6_end(text, start) if host_end == first else start
    while cuts[host_end] < stop:
        host_end += 1
    return (host_end, True) if host_end > first else (last, False)


@inlined
def _dotted_name(
    listed: Lexicon, text: Bytes, cuts: Ints, hashes: Hashes, first: int, private: bool
) -> tuple[int, int]:
    """The token after it, and the token after its longest start that is a domain or IPv4."""
    last, host_end, dots, numbers = first, first, 0, 0
    while last < len(hashes) and (IS_WORD[text[cuts[last]]] or IN_HOST[text[cuts[last]]]):
        after_dot = last > first and text[cuts[last] - 1] == ord(".")
        dots += text[cuts[last]] == ord(".")
        numbers += IS_DIGIT[text[cuts[last]]]
        last += 1
        is_ipv4 = dots == 3 and numbers == 4 and last - first == _TOKENS_IN_IPV4
        if is_ipv4 or (after_dot and (private or is_top_level_domain(listed, hashes[last - 1]))):
            host_end = last
    return last, host_end


@inlined
def _ipv6_end(text: Bytes, start: int) -> int:
    """Or `start`, if there is none. A time of day has too few colons, and none doubled."""
    colons, doubled, stop = 0, False, start
    while stop < min(len(text), start + _LONGEST_IPV6) and _IN_IPV6[text[stop]]:
        colons += text[stop] == ord(":")
        doubled |= text[stop] == text[stop - 1] == ord(":")
        stop += 1
    ends = stop == len(text) or not IS_WORD[text[stop]]
    return stop if ends and (doubled or colons >= 6) else start
