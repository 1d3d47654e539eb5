"""Looking into a store's tables, and filling it from text."""

from pathlib import Path

from sqlalchemy import text

from tonewatch import SourceOptions

STARS = {"score_column": "stars", "scale": (1, 5)}


def add(monitor, name, content=None, **options):
    if content is not None:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return monitor.add(name, SourceOptions(**options))


def query(monitor, sql):
    with monitor._database.transaction(write=not sql.startswith("SELECT")) as connection:
        result = connection.execute(text(sql))
        return [tuple(row) for row in result] if result.returns_rows else None


def contents(monitor, rank="identity"):
    """All that an index can depend on, without the ids that depend on the order of imports."""
    outlet = "CASE WHEN unnamed THEN '' ELSE outlet END"
    articles = query(monitor, f"SELECT {rank}, published, {outlet}, title, summary, body FROM articles")
    scores = query(
        monitor,
        f"SELECT {rank}, published, model, prompt, value FROM scores JOIN articles ON articles.id = article_id "
        "JOIN questions ON questions.id = question_id",
    )
    return sorted(articles, key=str), sorted(scores, key=str)


def rows(monitor, columns="outlet, title"):
    return query(monitor, f"SELECT {columns} FROM articles ORDER BY published, outlet, title")


def stars(monitor):
    return sorted(round(value * 2 + 3) for (value,) in query(monitor, "SELECT value FROM scores"))
