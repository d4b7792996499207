"""The kinds of value that settings take. No check here repeats a value: it may be a secret."""

import re
from datetime import UTC, tzinfo
from ipaddress import ip_address
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, SecretStr

MIN_SECRET_LENGTH = 16


def split_list(value: Any) -> Any:
    """A variable spells a list with commas, and a file with lines. TOML has lists of its own."""
    if not isinstance(value, str):
        return value
    return tuple(filter(None, map(str.strip, re.split("[,\n]", value))))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def zone_named(name: str) -> tzinfo:
    # The default must work in an image that has no zone files.
    return UTC if name == "UTC" else ZoneInfo(name)


def _url_of(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            _ = parts.port
        except ValueError:
            raise ValueError("is not a URL; percent-encode any / ? # [ ] in its password") from None
        if parts.scheme.partition("+")[0] not in schemes:
            raise ValueError(f"must start with {' or '.join(f'{s}://' for s in schemes)}")
        if parts.netloc.count("@") > 1:
            raise ValueError("write an @ in the password as %40")
        return url

    return AfterValidator(check)


def _private_transport(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    if not parts.hostname:
        raise ValueError("names no host")
    if parts.scheme != "https" and not is_loopback(parts.hostname):
        raise ValueError("must use https, except on loopback")
    return url


def _long_secrets(secrets: SecretStr) -> SecretStr:
    each = split_list(secrets.get_secret_value())
    if not each or min(map(len, each)) < MIN_SECRET_LENGTH:
        raise ValueError(
            f"needs {MIN_SECRET_LENGTH} characters or more; make one with: openssl rand -hex 32"
        )
    return secrets


def _public_key(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise ValueError("takes public keys of 64 hex digits, as `soc-triage keys show` prints")
    return text


def _zone(name: str) -> str:
    try:
        zone_named(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("takes the name of a time zone, like Europe/Berlin") from None
    return name


Zone = Annotated[str, AfterValidator(_zone)]
Words = Annotated[tuple[str, ...], BeforeValidator(split_list)]
DatabaseUrl = Annotated[SecretStr, _url_of("sqlite", "postgresql", "postgres")]
RedisUrl = Annotated[SecretStr, _url_of("redis", "rediss", "unix")]
WebUrl = Annotated[SecretStr, _url_of("https", "http"), AfterValidator(_private_transport)]
HashingKeys = Annotated[SecretStr, AfterValidator(_long_secrets)]
SigningKey = Annotated[SecretStr, AfterValidator(_long_secrets)]
PublicKeys = Annotated[
    tuple[Annotated[str, AfterValidator(_public_key)], ...], BeforeValidator(split_list)
]
