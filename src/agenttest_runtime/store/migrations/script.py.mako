"""${message}"""

import sqlalchemy as sa
from alembic import op

import agenttest_runtime.store.columns

revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade() -> None:
    ${upgrades}
