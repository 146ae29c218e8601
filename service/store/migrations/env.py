"""Alembic's entry point. `Store.migrate` supplies the connection and its transaction."""

from alembic import context

from service.store import incidents, parts  # noqa: F401  (they add their tables)
from service.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
