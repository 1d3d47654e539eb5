"""The second half of an import: a batch's rows become articles, claims and scores."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect import ratings
from tonewatch.collect.files import WRITTEN_OUTLET
from tonewatch.collect.identity import hashed, key_of
from tonewatch.collect.outlets import alias_key
from tonewatch.collect.ready_made import relevances
from tonewatch.pipeline.ingest.matching import move, named_outlet, place
from tonewatch.pipeline.ingest.reading import Batch, Job
from tonewatch.pipeline.ingest.topics import stored_spellings
from tonewatch.scoring.questions import READY_MADE, READY_MADE_TOPICS, Question
from tonewatch.store import activity, imports, intake, removal, scores, sources
from tonewatch.store.days import SECONDS_A_DAY
from tonewatch.tables.columns import Unreadable

STRAY_DATE = "is a placeholder, or lies far from all other news. If it is right, add the file with --keep-dates"
_ROW = ["source_id", "key"]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def store_batch(connection: Connection, batch: Batch, strays: list[int]) -> None:
    """Its jobs have their records, except those that have failed."""
    aliases = sources.aliases(connection)
    files = _files(batch, aliases)
    last_id = intake.newest_id(connection)
    moved = []
    with intake.loading(connection, sum(job.record.articles for job in batch.jobs)):
        for number, load in enumerate(batch.chunks):
            rows = load()
            if batch.scorer:
                rows = ratings.with_items(rows, batch.numbers[number])
            else:
                rows = rows.with_columns(item=pl.lit(None, pl.String), anonymous=False)
            rows = _without_strays(rows, strays, batch.jobs).join(files, on="file", maintain_order="left")
            if rows.is_empty():
                continue
            rows = _with_identities(rows, aliases)
            _describe(rows, batch.jobs)
            distinct = _store_articles(connection, rows, last_id, batch.jobs)
            if batch.scorer:
                _store_scores(
                    connection, rows.join(distinct.select(*_ROW, "article"), on=_ROW, maintain_order="left"), batch
                )
            moved += distinct.filter("is_moved").select("old_identity", "article").get_columns()
    if len(touched := pl.concat([pl.Series(dtype=pl.Int64), *moved]).unique()):
        removal.settle(connection, touched)


def _files(batch: Batch, aliases: dict[str, str]) -> pl.DataFrame:
    schema = {
        "file": pl.UInt32,
        "source_id": pl.Int64,
        "import_id": pl.Int64,
        "label": pl.String,
        "chosen": pl.String,
        "formerly_chosen": pl.String,
        "is_known": pl.Boolean,
        "is_reread": pl.Boolean,
        "zone_is_given": pl.Boolean,
        "file_digest": pl.Int64,
    }
    rows = [
        (
            file,
            job.record.source_id,
            job.record.id,
            job.record.label,
            job.record.outlet,
            _formerly_chosen(job, aliases),
            job.previous is not None,
            job.previous is not None and (job.previous.options != job.record.options),
            job.zone_is_given,
            batch.anonymous_sums.get(file, 0) % 2**63,
        )
        for file, job in enumerate(batch.jobs)
        if not job.result.error
    ]
    return pl.DataFrame(rows, schema, orient="row")


def _formerly_chosen(job: Job, aliases: dict[str, str]) -> str | None:
    """Another --outlet corrects the last one if the file is the same. Otherwise the file now holds other news."""
    if job.previous is None or job.previous.outlet is None:
        return None
    names = {aliases.get(alias_key(name), name) for name in (job.previous.outlet, job.record.outlet or "")}
    return job.previous.outlet if job.previous.digest == job.record.digest or len(names) == 1 else None


def _without_strays(rows: pl.DataFrame, strays: list[int], jobs: list[Job]) -> pl.DataFrame:
    is_stray = (pl.col("published") // SECONDS_A_DAY).is_in(strays)
    shown = pl.from_epoch("published").dt.to_string("%Y-%m-%d")
    for row in rows.filter(is_stray).select("file", "row", "outlet", "title", "url", date=shown).iter_rows(named=True):
        result = jobs[row.pop("file")].result
        number = row.pop("row")
        reason = f"the date {row['date']} {STRAY_DATE}"
        result.unreadable.append(Unreadable(number, reason, json.dumps(row, ensure_ascii=False)))
    return rows.filter(~is_stray)


def _written_key(outlet: pl.Expr, item: pl.Expr) -> pl.Expr:
    """As the first release made identities, so that its articles are claimed under these keys."""
    return key_of(pl.coalesce(outlet, "host"), pl.col("written_time"), pl.col("written_hash"), item)


def _with_identities(rows: pl.DataFrame, aliases: dict[str, str]) -> pl.DataFrame:
    """Adds `identity` and `key`. `item` becomes a hash, and its text is kept as `written_item`."""
    names = rows["outlet"].drop_nulls().unique().to_list()
    renamed = {name: aliases[alias_key(name)] for name in names if alias_key(name) in aliases}
    rows = rows.with_columns(pl.col("outlet").replace(renamed), unnamed=pl.col("outlet").is_null(), forwarded=False)
    own_item = pl.format("{}@{}", pl.col("item").fill_null(""), "file_digest")
    item = pl.when("anonymous").then(own_item).otherwise("item")
    texts = rows.select(
        key_of(pl.col("outlet"), pl.col("published"), pl.col("text_hash"), item).alias("key"), item=item
    )
    identity = hashed(texts["key"])
    # Most rows are stored just as they are written, and so have their identity as their key.
    outlet = pl.coalesce(WRITTEN_OUTLET, "chosen")
    is_as_written = (
        pl.coalesce(outlet, "host").eq_missing(pl.col("outlet"))
        & (pl.col("written_time") == pl.col("published"))
        & (pl.col("written_hash") == pl.col("text_hash"))
        & ~pl.col("anonymous")
    )
    others = rows.select(~is_as_written).to_series().arg_true()
    key = identity.clone().scatter(
        others, hashed(rows[others].select(_written_key(outlet, pl.col("item"))).to_series())
    )
    return rows.with_columns(
        identity=identity,
        key=key,
        written_identity=key,
        written_item="item",
        item=hashed(texts["item"]),
        outlet=pl.coalesce("outlet", "label"),
    ).drop("label")


def _describe(rows: pl.DataFrame, jobs: list[Job]) -> None:
    seen = rows.group_by("file").agg(
        first=pl.col("published").min(),
        last=pl.col("published").max(),
        outlets=pl.col("outlet").filter(~pl.col("unnamed")).unique(maintain_order=True),
        unnamed=pl.col("unnamed").sum(),
        garbled=pl.col("title").str.contains("\ufffd", literal=True).sum(),
        headline=pl.col("title").first(),
    )
    for file in seen.iter_rows(named=True):
        result = jobs[file["file"]].result
        first, last = (_EPOCH + timedelta(seconds=max(file[end], -30_000_000_000)) for end in ("first", "last"))
        result.first = min(first, result.first or first)
        result.last = max(last, result.last or last)
        result.outlets = list(dict.fromkeys(result.outlets + file["outlets"]))
        result.unnamed += file["unnamed"]
        result.garbled += file["garbled"]
        result.headline = result.headline or file["headline"]


def _store_articles(connection: Connection, rows: pl.DataFrame, last_id: int, jobs: list[Job]) -> pl.DataFrame:
    """Returns each source's rows once, with `article`, `is_moved` and `old_identity`."""
    is_first = pl.struct(_ROW).is_first_distinct()
    distinct = _with_claims(connection, rows.filter(is_first))
    is_claimed = pl.col("old_identity").is_not_null()
    keeps_outlet = pl.col("unnamed") | (named_outlet() == named_outlet("old_"))
    keeps_time = ~pl.col("zone_is_given") | (pl.col("published") == pl.col("old_published"))
    claimed = distinct.filter(is_claimed).with_columns(renamed=~keeps_outlet, redated=~keeps_time)
    is_moved = pl.col("renamed") | pl.col("redated") | (pl.col("key") != pl.col("old_key"))

    parts = [claimed.filter(~is_moved).with_columns(article="old_identity")]
    if len(moving := claimed.filter(is_moved)):
        imports.record_moves(connection, moving)
        parts.append(_moved(connection, moving).with_columns(is_moved=True, is_new=False))
    fresh = place(connection, distinct.filter(~is_claimed), last_id)
    imports.claim(connection, fresh)
    flags = ("is_new", "is_moved", "renamed", "redated")
    empty = pl.DataFrame(schema=dict.fromkeys(flags, pl.Boolean))
    distinct = pl.concat([*parts, fresh, empty], how="diagonal").with_columns(pl.col(flags).fill_null(False))

    # A row that is repeated may bring what its first lacks.
    repeats = rows.filter(~is_first).join(distinct.select(*_ROW, "article", "old_identity"), on=_ROW)
    _complete(connection, pl.concat([distinct.filter(~pl.col("is_new")), repeats], how="diagonal"))
    counted = distinct if "topic" in rows else rows
    for file, count in counted["file"].value_counts().iter_rows():
        jobs[file].result.known += count
    changed = (pl.col("is_new") | pl.col("renamed") | pl.col("redated")).alias("changed")
    for file in distinct.group_by("file").agg(pl.col(flags).sum(), changed.sum()).iter_rows(named=True):
        result = jobs[file["file"]].result
        result.added += file["is_new"]
        result.renamed += file["renamed"]
        result.redated += file["redated"]
        result.known -= file["changed"]
    return distinct


def _moved(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """A row whose time and outlet stay has only a new key."""
    changes = pl.col("renamed") | pl.col("redated")
    rekeyed = rows.filter(~changes).with_columns(article="old_identity")
    imports.move_claims(connection, rekeyed)
    return pl.concat([rekeyed, move(connection, rows.filter(changes))], how="diagonal")


def _with_claims(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `old_key`, and the `old_` columns of the article that the same file's row was last time."""
    rows = rows.with_columns(old_key="key")
    held = imports.claimed(connection, rows.filter("is_known")["key"]).rename({"key": "old_key"})
    is_open = pl.col("is_reread") & ~pl.struct("source_id", "old_key").is_in(
        held["source_id", "old_key"].to_struct().implode()
    )
    for former_key in _former_keys(rows) if rows["is_reread"].any() else ():
        open_rows = rows.with_row_index("place").filter(is_open)
        if open_rows.is_empty():
            break
        keys = open_rows.select("place", "source_id", old_key=hashed(open_rows.select(former_key).to_series()))
        found = imports.claimed(connection, keys["old_key"]).rename({"key": "old_key"})
        found = found.join(held, on=["source_id", "old_key"], how="anti").join(keys, on=["source_id", "old_key"])
        found = found.sort("place").unique(["source_id", "old_key"], keep="first")
        rows = rows.with_columns(rows["old_key"].clone().scatter(found["place"], found["old_key"]))
        held = pl.concat([held, found.select(held.columns)])
        is_open &= ~pl.int_range(pl.len()).is_in(found["place"].implode())
    return rows.join(held, on=["source_id", "old_key"], how="left", maintain_order="left")


def _former_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """What a row's key was if its outlet came from another column or flag, or if its scores were not read."""
    columns = [pl.col(name) for name in rows.columns if name.startswith(WRITTEN_OUTLET)]
    outlets = [pl.coalesce(column, flag) for column in (*columns, None) for flag in ("formerly_chosen", "chosen")]
    items = [pl.col("written_item")]
    if rows["written_item"].is_not_null().any():
        items.append(pl.when(pl.col("title").is_null()).then("written_item"))
    return [_written_key(outlet, item) for item in items for outlet in outlets]


def _complete(connection: Connection, rows: pl.DataFrame) -> None:
    """For rows whose articles were stored already, so that it does not matter which source came first."""
    if rows.is_empty():
        return
    rows = rows.join(intake.gaps(connection, rows["article"]), on="article", maintain_order="left")
    for name in intake.ADDABLE:
        if name in rows:
            added = rows.filter(f"lacks_{name}").drop_nulls(name).unique("article", keep="first")
            intake.change(connection, added.select("article", name))
            imports.record_additions(connection, added, name)
    first_shown = rows.filter(pl.col("old_identity").is_null(), pl.col("owner") != pl.col("source_id"))
    activity.note(connection, first_shown.unique(["source_id", "article"]))
    # A file's article counts as known from when it was published, and a feed's only from when it was fetched.
    of_feeds = rows.filter(~pl.col("from_file")).unique("article", keep="first")
    imports.claim(connection, of_feeds.select("article", key="article", source_id="owner", import_id=None))
    intake.change(connection, of_feeds.select("article", "source_id"))


def _store_scores(connection: Connection, rows: pl.DataFrame, batch: Batch) -> None:
    """Within a file an article's first score holds, and among files the last. An unchanged row says nothing."""
    ids = intake.by_identity(connection, rows["article"]).select("id", article="identity")
    rows = rows.drop("id").join(ids, on="article", maintain_order="left")
    keys = [*_ROW, "import_id", "file", "id"]
    tables = {Question(f"{READY_MADE}{batch.scorer}", "", ""): rows.select(*keys, value="score")}
    topics = relevances(rows, keys)
    one_name = stored_spellings(connection, topics["topic"].unique())
    for (name,), values in topics.group_by(pl.col("topic").replace(one_name), maintain_order=True):
        tables[Question(READY_MADE_TOPICS, "", str(name))] = values.select(*keys, "value")

    given = imports.scores_given(connection, rows["key"]).sort("import_id").unique([*_ROW, "question_id"], keep="last")
    for question, values in tables.items():
        question_id = scores.register(connection, question)
        earlier = given.filter(question_id=question_id).select(*_ROW, old="value", old_import="import_id")
        values = values.drop_nulls().unique(["source_id", "id"], keep="first", maintain_order=True)
        differs = (pl.col("old_import") != pl.col("import_id")) & ((pl.col("value") - pl.col("old")).abs() > 1e-9)
        values = values.join(earlier, on=_ROW, how="left").filter(differs.fill_null(True))
        imports.give_scores(connection, values.with_columns(question_id=question_id))
        _overwrite(connection, question, values, batch.jobs)


def _overwrite(connection: Connection, question: Question, values: pl.DataFrame, jobs: list[Job]) -> None:
    """File by file only where scores meet, so that each file counts those that it replaces."""
    scored = imports.having_score(connection, question, values["id"])
    meets = pl.col("id").is_duplicated() | pl.col("id").is_in(scored.implode())
    scores.overwrite(connection, question, values.filter(~meets).select("id", "value").sort("id"))
    for _, part in values.filter(meets).sort("file").group_by("file", maintain_order=True):
        jobs[part["file"][0]].result.replaced_scores += scores.overwrite(connection, question, part["id", "value"])
