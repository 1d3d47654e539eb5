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

_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
_CLOCK_SLACK = timedelta(minutes=10)
# Positions and counters make ids that the next item inherits.
_SHORTEST_GUID = 6
_ITEM_SCHEMA = dict.fromkeys(Item._fields, pl.String) | {"forwarded": pl.Boolean, "plain_title": pl.Boolean}
_SOURCE_SCHEMA = {"source_id": pl.Int64, "chosen_outlet": pl.String}


def normalise(polls: Sequence[Poll], newsrooms: Newsrooms, timezone: str, now: datetime) -> pl.DataFrame:
    """A row per wanted item, with the keys that `match` needs. An unusable date becomes the time first seen."""
    items = [(*item, poll.source.id, poll.source.outlet) for poll in polls for item in poll.items]
    raw = pl.DataFrame(items, _ITEM_SCHEMA | _SOURCE_SCHEMA, orient="row")
    stated = parse_instants(raw["published"], timezone, skip_ambiguous=True).dt.truncate("1s")
    title = raw["title"].str.head(MAX_TITLE)
    rows = raw.with_columns(
        title=tidy(title).zip_with(raw["plain_title"], plain(title)),
        summary=plain(raw["summary"]),
        url=tidy(raw["url"]),
        outlet=plain(raw["outlet"]).fill_null("unknown"),
        published=stated,
        dated=stated.is_between(_EARLIEST, now + _CLOCK_SLACK).fill_null(False),
    )
    rows = rows.filter(pl.col("title").is_not_null())
    for poll in polls:
        if poll.source.keywords:
            rows = rows.filter((pl.col("source_id") != poll.source.id) | mentions(poll.source.keywords))
    rows = rows.with_columns(
        outlet=_outlets(rows, newsrooms),
        published=pl.when("dated").then("published").otherwise(pl.lit(now.replace(microsecond=0))),
        text_hash=text_hashes(rows["title"]),
    )
    rows = _with_keys(rows)
    # A publisher may repeat the subscriber's key in every link.
    echoes = {echo: mask for poll in polls for echo, mask in poll.source.key_echoes.items()}
    if echoes:
        rows = rows.with_columns(pl.col("url", "summary").str.replace_many(echoes))
    return rows


def _outlets(rows: pl.DataFrame, newsrooms: Newsrooms) -> pl.Series:
    namings = rows.select(
        name=pl.coalesce("chosen_outlet", "outlet"), site="site", chosen=pl.col("chosen_outlet").is_not_null()
    ).rows()
    outlets = {naming: newsrooms.resolve(*naming) for naming in dict.fromkeys(namings)}
    return pl.Series([outlets[naming] for naming in namings], dtype=pl.String)


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    source = pl.col("source_id")
    seconds = pl.col("published").dt.epoch("s")
    day = pl.when("dated").then(seconds // DAY).otherwise(0)
    rows = rows.with_columns(link=same_page(pl.col("url")), guid=same_page(pl.col("guid")))

    def if_unshared(name: str) -> pl.Expr:
        """A link or id that one feed gives to several different items identifies none of them."""
        return pl.when(pl.struct("text_hash", day).n_unique().over(source, name) == 1).then(name)

    link = pl.when(pl.col("link").str.contains("[/?]")).then(if_unshared("link"))  # not a home page
    guid = pl.when(pl.col("guid").str.len_chars() >= _SHORTEST_GUID).then(if_unshared("guid"))
    # A corrected headline may bring a new link, but keeps its id and its time. A post's id is enough.
    lasting_id = pl.when(pl.col("post").is_null()).then(pl.format("{} {} {}", source, guid, seconds)).otherwise("guid")
    keys = rows.select(
        key=pl.coalesce("post", link, pl.format("{} {} {}", source, "text_hash", day)),
        second_key=pl.when("dated").then(lasting_id),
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


class _Namesakes:
    """Articles by outlet, title and day."""

    def __init__(self) -> None:
        self._articles: dict[tuple[str, int, int], Known] = {}

    def add(self, outlet: str, article: Known) -> None:
        self._articles[outlet, article.text_hash, article.published // DAY] = article

    def find(self, outlet: str, item: Known) -> Known | None:
        """The outlet's article of this title on the same day, or within six hours across midnight."""
        day = item.published // DAY
        if same_day := self._articles.get((outlet, item.text_hash, day)):
            return same_day
        for neighbour in (day - 1, day + 1):
            other = self._articles.get((outlet, item.text_hash, neighbour))
            if other and abs(other.published - item.published) <= 6 * HOUR:
                return other
        return None


def match(rows: pl.DataFrame, sightings: pl.DataFrame, namesakes: pl.DataFrame) -> Matches:
    """Decide for each row whether it is a stored article, an earlier row's article, or a new one.

    `sightings` is `key` then the fields of `Known`. `namesakes` is `outlet` then its first three fields, for the
    stored articles that share a title with some row.
    """
    by_key: dict[int, dict[int, Known]] = defaultdict(dict)  # key, then source
    for key, *fields in sightings.iter_rows():
        sighting = Known(*fields)
        by_key[key][sighting.source_id] = sighting
    by_title = _Namesakes()
    for outlet, *fields in namesakes.iter_rows():
        by_title.add(outlet, Known(*fields))

    matches = Matches()
    candidates = rows.with_columns(pl.col("published").dt.epoch("s"), is_post=pl.col("post").is_not_null())
    candidates = candidates.select("key", "second_key", "outlet", "dated", "is_post", *Known._fields)
    for row, (key, second_key, outlet, dated, is_post, *fields) in enumerate(candidates.iter_rows()):
        item = Known(*fields)
        from_any_source = by_key[key] or by_key[second_key]
        seen = by_key[key].get(item.source_id) or next(iter(from_any_source.values()), None)
        if not is_post:
            if seen is None or (dated and _is_next_edition(item, seen)):
                seen = by_title.find(outlet, item)
        elif seen and seen.guid != item.guid:  # another caption of the same album
            continue
        elif seen and seen.text_hash != item.text_hash:
            matches.edited.append((row, seen.identity))
        if seen is None:
            seen = item
            by_title.add(outlet, item)
            matches.new.append(row)
        sighting = seen._replace(source_id=item.source_id, guid=item.guid)
        for known_as in filter(None, (key, second_key)):
            if by_key[known_as].get(item.source_id) != sighting:
                by_key[known_as][item.source_id] = sighting
                matches.sightings[known_as, item.source_id] = seen.identity, item.guid
    return matches


def _is_next_edition(item: Known, seen: Known) -> bool:
    """A daily briefing or a rolling bulletin may keep its link. An updated article keeps its id too."""
    new_id = item.guid != seen.guid
    seconds_later = item.published - seen.published
    next_day = (new_id or item.guid is None) and seconds_later > 18 * HOUR
    next_bulletin = new_id and seconds_later > 0 and item.text_hash != seen.text_hash
    return item.source_id == seen.source_id and (next_day or next_bulletin)
