"""Taking imports back, so that the store is as if they had not been made."""

from pathlib import Path

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.errors import InputError
from tonewatch.pipeline.ingest.matching import move
from tonewatch.pipeline.ingest.ready_scores import spell_topics
from tonewatch.pipeline.ingest.results import Undone
from tonewatch.store import imports, intake, removal, sources
from tonewatch.store import settings as stored_settings
from tonewatch.store.imports import Import

_CHUNK = 100_000


def undo(connection: Connection, name: str | None) -> Undone:
    locations = {source["id"]: source["location"] for source in sources.listed(connection)}
    undone = _chosen(imports.listed(connection), locations, name)
    # Reading a file again to no effect, as a scheduled run may, must not stand between the user and the import.
    repeats = []
    while _is_idle_repeat(connection, undone):
        repeats += undone
        imports.forget(connection, pl.Series([each.id for each in undone]))
        undone = _chosen(imports.listed(connection), locations, name)
    ids = pl.Series([each.id for each in undone])

    for (field,), added in imports.additions_of(connection, ids).group_by("field"):
        intake.change(connection, added.select("article", pl.lit(None).alias(str(field))))
    moved = [_move_back(connection, part) for part in imports.moves_of(connection, ids).iter_slices(_CHUNK)]
    claimed = imports.forget(connection, ids)
    ends = [part[end] for part in moved for end in ("old_identity", "article")]
    deleted = removal.settle(connection, pl.concat([claimed, *ends]).unique())
    vacated = pl.concat([pl.Series(dtype=pl.Int64), *(part["old_identity"] for part in moved)]).unique()
    moved_away = len(vacated) - len(intake.by_identity(connection, vacated))
    removal.drop_unused_questions(connection)
    spell_topics(connection)

    remaining = imports.listed(connection)
    outlets = {each.source_id: each.outlet for each in remaining}
    states = [
        {"source": source, "status": "active" if source in outlets else "removed", "outlet": outlets.get(source)}
        for source in {each.source_id for each in undone + repeats}
    ]
    sources.change(connection, states)
    return Undone(
        sources=[locations[each.source_id] for each in undone],
        removed=deleted - moved_away,
        restored=sum(int((part["article"] != part["old_identity"]).sum()) for part in moved),
        settings=_restore_settings(connection, undone, remaining),
    )


def _chosen(made: list[Import], locations: dict[int, str], name: str | None) -> list[Import]:
    """The last command's imports: all of them, or those of one file, folder or zip."""
    if name is not None:
        path = Path(name).resolve()
        made = [
            each
            for each in made
            if name in (str(each.source_id), locations[each.source_id])
            or (name.strip() and Path(locations[each.source_id]).is_relative_to(path))
        ]
    if not made:
        of_what = "" if name is None else " of that file. `tonewatch sources` lists the files and their ids"
        raise InputError(f"There is no import to undo{of_what}.")
    return [each for each in made if each.command == made[-1].command]


def _is_idle_repeat(connection: Connection, chosen: list[Import]) -> bool:
    first_ids = {each.source_id: each.id for each in reversed(imports.listed(connection))}
    if any(first_ids[each.source_id] == each.id for each in chosen):
        return False
    return not imports.has_effect(connection, pl.Series([each.id for each in chosen]))


def _move_back(connection: Connection, moves: pl.DataFrame) -> pl.DataFrame:
    """Returns `old_identity, article`: what each row was until now, and is again."""
    current = imports.claimed(connection, moves["key"]).select("key", "source_id", "old_identity", "old_unnamed")
    rows = moves.join(current, on=["key", "source_id"]).rename({"key": "old_key", "old_key": "key"})
    texts = intake.texts_of(connection, rows["old_identity"]).rename({"identity": "old_identity"})
    rows = rows.join(texts, on="old_identity").with_columns(anonymous=False)
    return move(connection, rows).select("old_identity", "article")


def _restore_settings(connection: Connection, undone: list[Import], remaining: list[Import]) -> list[str]:
    """A setting that an import implied goes back, unless the user or a later import has set it since."""
    before = stored_settings.recall(connection)
    settings = dict(before)
    for each in undone:
        for name, value in each.implied_settings.items():
            others = [other for other in remaining if name in other.implied_settings]
            if before.get(name) != value or (others and others[-1].id > each.id):
                continue
            if name in each.displaced_settings:
                settings[name] = each.displaced_settings[name]
            elif others:
                settings[name] = others[-1].implied_settings[name]
            else:
                settings.pop(name, None)
    stored_settings.remember(connection, settings)
    return [name for name in before if settings.get(name) != before[name]]
