"""Alembic's entry point. `store.database.upgrade` hands it an open transaction."""

from alembic import context

from agenttest_runtime.store.tables import METADATA

context.configure(connection=context.config.attributes["connection"], target_metadata=METADATA, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
