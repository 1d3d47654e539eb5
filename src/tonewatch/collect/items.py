"""From polled items to articles: cleaning them, and recognising those seen before."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from tonewatch.collect.addresses import same_page
from tonewatch.collect.identity import MAX_TITLE, hashed, identity_key, mentions, text_hashes
from tonewatch.collect.outlets import Newsrooms
from tonewatch.collect.sources import DAY, HOUR, Item, Poll
from tonewatch.core.text import plain, tidy
from tonewatch.tables.dates import parse_instants

_EARLIEST, _CLOCK_SLACK = datetime(1990, 1, 1, tzinfo=UTC), timedelta(minutes=10)
# Positions and counters make ids that the next item inherits.
_SHORTEST_GUID = 6


def normalise(polls: Sequence[Poll], newsrooms: Newsrooms, timezone: str, now: datetime) -> pl.DataFrame:
    """A row per wanted item, with the keys that `match` needs. An unusable date becomes the time first seen."""
    schema = dict.fromkeys(Item._fields, pl.String) | {"forwarded": pl.Boolean}
    raw = pl.DataFrame([item for poll in polls for item in poll.items], schema, orient="row")
    counts = [(poll.source, len(poll.items)) for poll in polls]
    sources = pl.DataFrame(
        {"source_id": [source.id for source, _ in counts], "chosen": [source.outlet for source, _ in counts]},
        {"source_id": pl.Int64, "chosen": pl.String},
    )[[row for row, (_, count) in enumerate(counts) for _ in range(count)]]
    stated = parse_instants(raw["published"], timezone, skip_ambiguous=True).dt.truncate("1s")
    rows = raw.hstack(sources).with_columns(
        title=plain(raw["title"].str.head(MAX_TITLE)),
        summary=plain(raw["summary"]),
        url=tidy(raw["url"]),
        outlet=plain(raw["outlet"]).fill_null("unknown"),
        published=stated,
        dated=stated.is_between(_EARLIEST, now + _CLOCK_SLACK).fill_null(False),
    )
    unwanted = [
        (pl.col("source_id") == source.id) & ~mentions(source.keywords) for source, _ in counts if source.keywords
    ]
    rows = rows.filter(pl.col("title").is_not_null(), ~pl.any_horizontal(False, *unwanted))
    named = rows.select(pl.coalesce("chosen", "outlet"), "site", pl.col("chosen").is_not_null().alias("fixed")).rows()
    outlets = {key: newsrooms.resolve(*key) for key in dict.fromkeys(named)}
    rows = rows.with_columns(
        outlet=pl.Series([outlets[key] for key in named], dtype=pl.String),
        published=pl.when("dated").then("published").otherwise(pl.lit(now.replace(microsecond=0))),
        text_hash=text_hashes(rows["title"]),
    )
    return _with_keys(rows)


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    source, seconds = pl.col("source_id"), pl.col("published").dt.epoch("s")
    day = pl.when("dated").then(seconds // DAY).otherwise(0)
    rows = rows.with_columns(link=same_page(pl.col("url")), guid=same_page(pl.col("guid")))

    def if_unshared(name: str) -> pl.Expr:
        """A link or id that one feed gives to several different items identifies none of them."""
        return pl.when(pl.struct("text_hash", day).n_unique().over(source, name) == 1).then(name)

    link = pl.when(pl.col("link").str.contains("[/?]")).then(if_unshared("link"))  # not a home page
    guid = pl.when(pl.col("guid").str.len_chars() >= _SHORTEST_GUID).then(if_unshared("guid"))
    keys = rows.select(
        key=pl.coalesce("post", link, pl.format("{} {} {}", source, "text_hash", day)),
        # A corrected headline may bring a new link, but keeps its id and its time.
        second_key=pl.when("dated").then(
            pl.when(pl.col("post").is_null()).then(pl.format("{} {} {}", source, guid, seconds)).otherwise("guid")
        ),
        guid=pl.col("guid"),
        identity=pl.coalesce("post", identity_key()),
    )
    return rows.with_columns(hashed(column) for column in keys)


class Known(NamedTuple):
    """A stored article, as one source last presented it."""

    identity: int
    published: int
    text_hash: int
    source_id: int = 0
    guid: int | None = None


@dataclass
class Matches:
    new: list[int] = field(default_factory=list)  # row numbers
    edited: list[tuple[int, int]] = field(default_factory=list)  # row number, the article's identity
    sightings: dict[tuple[int, int], tuple[int, int | None]] = field(default_factory=dict)  # key, source: article, guid


def match(rows: pl.DataFrame, sightings: pl.DataFrame, namesakes: pl.DataFrame) -> Matches:
    """Decide for each row whether it is a stored article, an earlier row's article, or a new one.

    `sightings` is `key` then the fields of `Known`. `namesakes` is `outlet` then its first three fields, for the
    stored articles that share a title with some row.
    """
    by_key: dict[int, dict[int, Known]] = defaultdict(dict)
    for key, *fields in sightings.iter_rows():
        by_key[key][fields[3]] = Known(*fields)
    by_title: dict[tuple[str, int, int], Known] = {}
    for outlet, *fields in namesakes.iter_rows():
        by_title[outlet, fields[2], fields[1] // DAY] = Known(*fields)

    matches = Matches()
    columns = "key", "second_key", "outlet", "dated", pl.col("post").is_not_null(), *Known._fields
    for row, (key, second_key, outlet, dated, is_post, *fields) in enumerate(
        rows.with_columns(pl.col("published").dt.epoch("s")).select(columns).iter_rows()
    ):
        item = Known(*fields)
        seen = by_key[key].get(item.source_id) or next(iter((by_key[key] or by_key[second_key]).values()), None)
        if is_post and seen:
            if seen.guid != item.guid:  # another caption of the same album
                continue
            if seen.text_hash != item.text_hash:
                matches.edited.append((row, seen.identity))
        elif not is_post and (seen is None or (dated and _is_next_edition(item, seen))):
            seen = _namesake(by_title, outlet, item)
        if seen is None:
            seen = by_title[outlet, item.text_hash, item.published // DAY] = item
            matches.new.append(row)
        sighting = seen._replace(source_id=item.source_id, guid=item.guid)
        for each in filter(None, (key, second_key)):
            if by_key[each].get(item.source_id) != sighting:
                by_key[each][item.source_id] = sighting
                matches.sightings[each, item.source_id] = seen.identity, item.guid
    return matches


def _is_next_edition(item: Known, seen: Known) -> bool:
    """A daily briefing or a rolling bulletin may keep its link. An updated article keeps its id too."""
    new_id, later = item.guid != seen.guid, item.published - seen.published
    next_day = (new_id or item.guid is None) and later > 18 * HOUR
    next_bulletin = new_id and later > 0 and item.text_hash != seen.text_hash
    return item.source_id == seen.source_id and (next_day or next_bulletin)


def _namesake(by_title: dict[tuple[str, int, int], Known], outlet: str, item: Known) -> Known | None:
    """The outlet's article of this title on the same day, or within six hours across midnight."""
    day = item.published // DAY
    for offset in (0, -1, 1):
        other = by_title.get((outlet, item.text_hash, day + offset))
        if other and (offset == 0 or abs(other.published - item.published) <= 6 * HOUR):
            return other
    return None
