"""Queries gain operators, and can search more than titles."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_QUERIES = sa.table("queries", sa.column("name", sa.Text), sa.column("terms", sa.JSON), sa.column("exclude", sa.JSON))
_QUOTES = '["\u201c\u201d]'


def upgrade() -> None:
    op.add_column("queries", sa.Column("within", sa.Text, nullable=False, server_default="title"))
    op.add_column("queries", sa.Column("description", sa.Text))
    op.add_column("queries", sa.Column("towards", sa.Boolean, nullable=False, server_default=sa.false()))
    connection = op.get_bind()
    for query in connection.execute(sa.select(_QUERIES)).all():
        literal = {"terms": list(map(_literal, query.terms)), "exclude": list(map(_literal, query.exclude))}
        connection.execute(sa.update(_QUERIES).where(_QUERIES.c.name == query.name).values(literal))


def _literal(term: str) -> str:
    """A saved term was always a phrase, so what would now be read as syntax goes in quotes."""
    if not re.search(rf"{_QUOTES}|[()]|^\s*=|\b(?:AND|OR|NOT)\b", term):
        return term
    return '"{}"'.format(re.sub(_QUOTES, " ", term).strip())
