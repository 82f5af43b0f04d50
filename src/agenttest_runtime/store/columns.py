"""A table from a dataclass's fields. We use no ORM, whose import would add a sixth to every command's start."""

from dataclasses import MISSING, Field, fields
from datetime import UTC, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, get_args

from sqlalchemy import JSON, Boolean, Column, DateTime, Dialect, Float, Integer, String, Text, TypeDecorator

LongText = Annotated[str, "long"]


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone with it."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


_TYPES: dict[Any, Any] = {
    str: String,
    LongText: Text,
    int: Integer,
    float: Float,
    bool: Boolean,
    datetime: Moment,
    dict[str, Any]: JSON,
}


def columns_of(row: type[Any], key: tuple[str, ...]) -> list[Column[Any]]:
    return [_column(each, each.name in key) for each in fields(row)]


def _column(field: Field[Any], in_key: bool) -> Column[Any]:
    kind, *others = get_args(field.type) if isinstance(field.type, UnionType) else [field.type]
    default = next((each for each in (field.default, field.default_factory) if each is not MISSING), None)
    return Column(field.name, _TYPES[kind], primary_key=in_key, nullable=NoneType in others, default=default)
