"""The concepts that ship with the product. They are model-written, from general knowledge."""

from functools import cache
from pathlib import Path

from models.concepts.concept import Concept, parse_concept

DATA = Path(__file__).with_name("data")


@cache
def catalogue() -> tuple[Concept, ...]:
    return tuple(parse_concept(path.read_bytes()) for path in sorted(DATA.glob("*.toml")))
