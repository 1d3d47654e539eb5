"""All SQL: the schema, its migrations and every query."""
