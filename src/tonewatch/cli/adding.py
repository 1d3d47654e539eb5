"""What the commands that take sources share: their flags, and saying what became of each source."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import tonewatch
from tonewatch.cli.options import Flags, Group
from tonewatch.cli.terminal import note
from tonewatch.core.errors import InputError

if TYPE_CHECKING:
    from tonewatch.pipeline.ingest.fetching import Fetched
    from tonewatch.pipeline.ingest.results import Added

SOURCE_HELP = (
    "A file (CSV, TSV, JSON, JSON Lines, Parquet, xlsx, a Telegram export), a folder or a zip of them, a feed or site "
    "URL, an OPML file, a Telegram @channel, or `starter` for 35 newsrooms."
)
# More files than this get only their total.
_MOST_FILES_SHOWN = 5

READING = Group(
    "source",
    "Files",
    {
        "scale": (str, "The ends of scores that are not on -1..1, such as 1..5; or unbounded."),
        "date_order": (Literal["dmy", "mdy", "ymd"], "For dates such as 01/02/2024 that the file does not settle."),
        "encoding": (str, "Default: detected."),
        "sheet": (str, "The sheet of a workbook that has several tables."),
    },
)
COLUMNS = Group(
    "source",
    "Files",
    {
        "title_column": (str, "The headlines' column, if it has an unusual name."),
        "date_column": (str, "The dates' column, if it has an unusual name."),
        "outlet_column": (str, "The outlets' column, if it has an unusual name."),
        "url_column": (str, "The links' column, if it has an unusual name."),
        "score_column": (str, "Take tone from this column, and topics from topic and weight if the file has them."),
        "keep_dates": (bool, "Keep rows whose date looks like a placeholder, or lies far from all other news."),
    },
)
IMPORTING = Group(
    "source",
    "Files",
    {
        "timezone": (str, "Zone of times that name none. Default: the file's last, else the zone of the windows."),
        "dry_run": (bool, "Say what would be added, and store nothing."),
    },
)
SOURCES = Group(
    "source",
    "Sources",
    {
        "outlet": (str, "The outlet of a feed, or of rows that name none. Default: from the feed or the link."),
        "keyword": (list[str], "Keep only articles with a word that starts so; repeat for more."),
        "since": (str, "Read a Telegram channel from this date on. Default: the last 7 days."),
        "allow_private": (bool, "Let a feed's own host name resolve to a private address."),
    },
)
POLLING = Group(
    "settings",
    "Sources",
    {
        "timeout": (float, "Seconds for a feed's whole reply. Default: 20."),
        "per_host": (int, "Requests at a time to one host. Default: 6."),
    },
)


def source_flags(flags: Flags) -> Flags:
    """From the flags' spelling to that of `SourceOptions`."""
    flags = dict(flags)
    if "keyword" in flags:
        flags["keywords"] = flags.pop("keyword")
    if flags.get("scale", "unbounded") != "unbounded":
        try:
            low, high = map(float, flags["scale"].replace("..", ",").replace(":", ",").split(","))
        except ValueError:
            raise InputError(f"--scale takes two ends, such as 1..5, not {flags['scale']!r}.") from None
        flags["scale"] = low, high
    return flags


def add_before_run(monitor: "tonewatch.Monitor", sources: list[str], flags: Flags) -> None:
    """The first stage of `tonewatch run`. An index of only some of the sources would mislead, so an error stops it."""
    results = monitor.add_many(sources, tonewatch.SourceOptions(**source_flags(flags)))
    for line in add_summary(results):
        note(line)
    if failures := errors_of(results):
        for error in failures[:-1]:
            note(f"Error: {error}")
        raise failures[-1]


def errors_of(results: Sequence["Added"]) -> list[InputError]:
    return [file.error for file in _files(results) if file.error]


def add_summary(results: Sequence["Added"]) -> Iterator[str]:
    """Warns of what could not be read, and gives the lines that say what was understood and stored."""
    from tonewatch.pipeline.ingest.results import total

    files = _files(results)
    _warn(files)
    added = [file for file in files if not file.error]
    if len(added) <= _MOST_FILES_SHOWN:
        for file in added:
            yield _counts(file)
            yield from _understood(file)
    if len(added) > 1:
        summed = total(f"All {len(added):,} sources", added)
        yield _counts(summed)
        if len(added) > _MOST_FILES_SHOWN:
            yield from _understood(summed)


def _files(results: Sequence["Added"]) -> list["Added"]:
    return [file for result in results for file in result.files or [result]]


def _warn(files: list["Added"]) -> None:
    faulty = [file for file in files if file.unreadable and not file.error]
    for file in faulty[:_MOST_FILES_SHOWN]:
        for row in file.unreadable[:3]:
            note(f"Warning: {file.source}, row {row.row}: {row.reason}.")
        if file.unreadable_file:
            note(f"Warning: the unreadable rows are in {file.unreadable_file}.")
    if others := faulty[_MOST_FILES_SHOWN:]:
        note(f"Warning: {len(others):,} more files have unreadable rows, from {others[0].source} on.")
    if garbled := [file for file in files if file.garbled]:
        count = sum(file.garbled for file in garbled)
        note(f"Warning: headlines that have lost a character: {count:,}, first in {garbled[0].source}.")


def _counts(added: "Added") -> str:
    counts = {
        "source registered" if added.registered == 1 else "sources registered": added.registered,
        "added": added.added,
        "already stored or repeated": added.known,
        "redated": added.redated,
        "given another outlet": added.renamed,
        "without a keyword": added.filtered,
        "ready-made scores replaced": added.replaced_scores,
        "unreadable": len(added.unreadable),
    }
    shown = [
        f"{count:,} {what}" for what, count in counts.items() if count or (what == "added" and not added.registered)
    ]
    return f"{added.source}: {', '.join(shown)}." + (" Unchanged since the last import." if added.unchanged else "")


def _understood(added: "Added") -> Iterator[str]:
    if added.encoding:
        yield f"  Encoding: {added.encoding}"
    if added.columns:
        yield "  Columns:  " + ", ".join(f"{role} from {name!r}" for role, name in added.columns.items())
    if added.first and added.last:
        zone = f"; times without a zone are read in {added.timezone}" if added.timezone else ""
        yield f"  Dates:    {added.first:%Y-%m-%d %H:%M} to {added.last:%Y-%m-%d %H:%M} UTC{zone}"
    if added.outlets or added.unnamed:
        yield f"  Outlets:  {_outlets(added)}"
    if added.headline:
        yield f"  Headline: {added.headline[:150]}"
    if "body" in added.columns:
        yield "  Bodies:   stored. Headlines are scored by default; `run --text body` scores whole articles."


def _outlets(added: "Added") -> str:
    if not added.outlets:
        return "none, so these articles count as one outlet. To name it, add the file again with --outlet."
    text = ", ".join(added.outlets[:5])
    if len(added.outlets) > 5:
        text += f" and {len(added.outlets) - 5:,} more"
    return f"{text}; rows without one: {added.unnamed:,}" if added.unnamed else text


def fetch_summary(fetched: "Fetched") -> str:
    if not fetched.polled and not fetched.waiting:
        return "No feed or channel is active; `tonewatch add` registers one."
    sources = f"{fetched.polled:,} polled, {len(fetched.failed):,} failed, {fetched.waiting:,} waiting"
    return f"Sources: {sources}. New articles: {fetched.added:,}."
