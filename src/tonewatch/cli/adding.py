"""What the commands that take sources share: their flags, and saying what became of each source."""

from typing import TYPE_CHECKING, Literal

import tonewatch
from tonewatch.cli.options import Flags, Group
from tonewatch.cli.terminal import note
from tonewatch.core.errors import InputError

if TYPE_CHECKING:
    from tonewatch.pipeline.ingest.fetching import Fetched
    from tonewatch.pipeline.ingest.importing import Added

SOURCE_HELP = (
    "A file (CSV, TSV, JSON Lines, Parquet, xlsx, a Telegram export; gzipped or not), a feed or site URL, an OPML "
    "file, a Telegram @channel, or `starter` for 35 newsrooms."
)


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
    },
)
SOURCES = Group(
    "source",
    "Sources",
    {
        "outlet": (str, "The outlet of a feed, or of rows that name none. Default: from the feed, link or file name."),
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
    """The first stage of `tonewatch run`."""
    for name in sources:
        note(add_summary(monitor.add(name, tonewatch.SourceOptions(**source_flags(flags)))))


def add_summary(added: "Added") -> str:
    """Warns of unreadable rows, and returns the counts."""
    for row in added.unreadable[:3]:
        note(f"Warning: {added.source}, row {row.row}: {row.reason}.")
    if added.unreadable:
        note(f"Warning: the unreadable rows are in {added.unreadable_file}.")
    counts = {
        f"source{'s' * (added.registered > 1)} registered": added.registered,
        "added": added.added,
        "already stored or repeated": added.known,
        "without a keyword": added.filtered,
        "ready-made scores replaced": added.replaced_scores,
        "unreadable": len(added.unreadable),
    }
    shown = [
        f"{count:,} {what}" for what, count in counts.items() if count or (what == "added" and not added.registered)
    ]
    return f"{added.source}: {', '.join(shown)}."


def fetch_summary(fetched: "Fetched") -> str:
    if not fetched.polled and not fetched.waiting:
        return "No feed or channel is active; `tonewatch add` registers one."
    sources = f"{fetched.polled:,} polled, {len(fetched.failed):,} failed, {fetched.waiting:,} waiting"
    return f"Sources: {sources}. New articles: {fetched.added:,}."
