"""The concepts that users have added, and the prototypes that they have built."""

import msgspec
from sqlalchemy import Column, Connection, LargeBinary, Table, select

from models.concepts.concept import Concept
from models.concepts.prototypes import Prototypes, shipped
from service.store import state
from service.store.database import upsert
from service.store.schema import AnyText, metadata

concepts = Table(
    "concepts",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("concept", LargeBinary, nullable=False),
)

_PROTOTYPES = "prototypes"


def added(connection: Connection) -> list[Concept]:
    stored = connection.scalars(select(concepts.c.concept))
    decoded = (msgspec.json.decode(blob, type=Concept) for blob in stored)
    return sorted(decoded, key=lambda concept: concept.name)


def put(connection: Connection, concept: Concept) -> None:
    row = {"name": concept.name, "concept": msgspec.json.encode(concept)}
    insert = upsert(connection, concepts).values(row)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=row))


def remove(connection: Connection, name: str) -> bool:
    return connection.execute(concepts.delete().filter_by(name=name)).rowcount > 0


def prototypes(connection: Connection) -> Prototypes:
    """Those that the next training aligns to: the last ones built here, else the shipped ones."""
    built = state.get(connection, _PROTOTYPES)
    return Prototypes.from_bytes(built.encode()) if built else shipped()


def put_prototypes(connection: Connection, built: Prototypes) -> None:
    state.put(connection, _PROTOTYPES, built.to_bytes().decode())
