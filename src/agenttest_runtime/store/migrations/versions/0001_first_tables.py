"""First tables."""

import sqlalchemy as sa
from alembic import op
from sqlmodel.sql import sqltypes

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "call_bodies",
        sa.Column("id", sqltypes.AutoString(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "call_words",
        sa.Column("id", sqltypes.AutoString(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "calls",
        sa.Column("id", sqltypes.AutoString(), nullable=False),
        sa.Column("agent", sqltypes.AutoString(), nullable=False),
        sa.Column("run_id", sqltypes.AutoString(), nullable=True),
        sa.Column("test", sqltypes.AutoString(), nullable=True),
        sa.Column("via", sqltypes.AutoString(), nullable=False),
        sa.Column("variant", sqltypes.AutoString(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.Column("version", sqltypes.AutoString(), nullable=False),
        sa.Column("agent_hash", sqltypes.AutoString(), nullable=False),
        sa.Column("test_hash", sqltypes.AutoString(), nullable=False),
        sa.Column("case_hash", sqltypes.AutoString(), nullable=False),
        sa.Column("source", sqltypes.AutoString(), nullable=False),
        sa.Column("external_id", sqltypes.AutoString(), nullable=True),
        sa.Column("started_at", sqltypes.UTCDateTime(), nullable=False),
        sa.Column("duration_ms", sa.Integer(), nullable=True),
        sa.Column("end_reason", sqltypes.AutoString(), nullable=False),
        sa.Column("status", sqltypes.AutoString(), nullable=True),
        sa.Column("blame", sqltypes.AutoString(), nullable=True),
        sa.Column("reason", sqltypes.AutoString(), nullable=True),
        sa.Column("tools", sqltypes.AutoString(), nullable=False),
        sa.Column("failed_metrics", sqltypes.AutoString(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("calls", schema=None) as batch_op:
        batch_op.create_index("calls_by_agent", ["agent", "id"], unique=False)
        batch_op.create_index("calls_by_identity", ["agent", "external_id"], unique=True)
        batch_op.create_index("calls_by_run", ["run_id", "test"], unique=False)
        batch_op.create_index("calls_by_status", ["status", "id"], unique=False)
        batch_op.create_index("calls_by_test", ["test", "id"], unique=False)

    op.create_table(
        "grades",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("call_id", sqltypes.AutoString(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("grades", schema=None) as batch_op:
        batch_op.create_index("grades_by_call", ["call_id", "id"], unique=False)

    op.create_table(
        "items",
        sa.Column("kind", sqltypes.AutoString(), nullable=False),
        sa.Column("id", sqltypes.AutoString(), nullable=False),
        sa.Column("agent", sqltypes.AutoString(), nullable=False),
        sa.Column("state", sqltypes.AutoString(), nullable=False),
        sa.Column("made_at", sqltypes.UTCDateTime(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "id"),
    )
    with op.batch_alter_table("items", schema=None) as batch_op:
        batch_op.create_index("items_by_agent", ["kind", "agent", "state"], unique=False)

    op.create_table(
        "latest",
        sa.Column("agent", sqltypes.AutoString(), nullable=False),
        sa.Column("agent_hash", sqltypes.AutoString(), nullable=False),
        sa.Column("test", sqltypes.AutoString(), nullable=False),
        sa.Column("via", sqltypes.AutoString(), nullable=False),
        sa.Column("variant", sqltypes.AutoString(), nullable=False),
        sa.Column("version", sqltypes.AutoString(), nullable=False),
        sa.Column("test_hash", sqltypes.AutoString(), nullable=False),
        sa.Column("run_id", sqltypes.AutoString(), nullable=False),
        sa.Column("status", sqltypes.AutoString(), nullable=False),
        sa.Column("passed", sa.Integer(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "agent_hash", "test", "via", "variant"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sqltypes.AutoString(), nullable=False),
        sa.Column("kind", sqltypes.AutoString(), nullable=False),
        sa.Column("agent", sqltypes.AutoString(), nullable=False),
        sa.Column("suite", sqltypes.AutoString(), nullable=True),
        sa.Column("via", sqltypes.AutoString(), nullable=True),
        sa.Column("version", sqltypes.AutoString(), nullable=True),
        sa.Column("build", sqltypes.AutoString(), nullable=True),
        sa.Column("agent_hash", sqltypes.AutoString(), nullable=True),
        sa.Column("fingerprint", sqltypes.AutoString(), nullable=True),
        sa.Column("plan_hash", sqltypes.AutoString(), nullable=True),
        sa.Column("status", sqltypes.AutoString(), nullable=False),
        sa.Column("note", sqltypes.AutoString(), nullable=True),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("finished", sa.Integer(), nullable=False),
        sa.Column("passed", sa.Integer(), nullable=False),
        sa.Column("started_at", sqltypes.UTCDateTime(), nullable=False),
        sa.Column("ended_at", sqltypes.UTCDateTime(), nullable=True),
        sa.Column("owner", sqltypes.AutoString(), nullable=True),
        sa.Column("lease_until", sa.Float(), nullable=False),
        sa.Column("cancel", sa.Boolean(), nullable=False),
        sa.Column("reserved_calls", sa.Integer(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index("runs_by_agent", ["agent", "id"], unique=False)
        batch_op.create_index("runs_by_status", ["status"], unique=False)

    op.create_table(
        "snapshots",
        sa.Column("hash", sqltypes.AutoString(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
