"""Alembic runs this file. `service.store.migrate` hands it an open transaction."""

from alembic import context

from service.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
