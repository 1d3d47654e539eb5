"""What the terminal shows: results on standard output; progress, warnings and errors on standard error."""

import io
import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tonewatch.core.budget import Budget, spoken_duration
from tonewatch.core.errors import TonewatchError, TonewatchWarning

if TYPE_CHECKING:
    import polars as pl

    from tonewatch.core.progress import Progress
    from tonewatch.model.fit import Fit
    from tonewatch.report.provenance import Provenance

LONG_WAIT = 300
_LOG_INTERVAL = 20
_LONGEST_TITLE = 200


def printable(text: str) -> str:
    """A publisher's text must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def log(message: str) -> None:
    with suppress(OSError):  # a full disk must not end a watcher through its log
        note(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def messages_not_tracebacks() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.simplefilter("always", TonewatchWarning)
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    logger = logging.getLogger("tonewatch")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Notes()]
    logger.propagate = False
    try:
        yield
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TonewatchError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))


@contextmanager
def progress_bar(budget: Budget) -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, and an occasional line in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    bar = Bar(
        BarColumn(), TextColumn("{task.description}"), console=console, transient=True, disable=not console.is_terminal
    )
    task = bar.add_task("Getting ready", total=None)
    last_logged = 0.0
    needs_hint = not budget.limited

    def update(progress: "Progress") -> None:
        nonlocal last_logged, needs_hint
        seconds_left = progress.seconds_left or 0
        eta = min(seconds_left, budget.left)
        text = str(progress)
        if progress.seconds_left and progress.done < progress.total:
            text += f", ETA about {spoken_duration(eta)} {'until the budget ends' if eta < seconds_left else 'left'}"
        # The bar fills as the budget ends, if that comes first.
        within_budget = eta / seconds_left if seconds_left else 1
        reachable = progress.done + (progress.total - progress.done) * within_budget
        bar.update(task, completed=progress.done, total=reachable, description=text)
        if progress.done == progress.total or (bar.disable and time.monotonic() - last_logged > _LOG_INTERVAL):
            last_logged = time.monotonic()
            note(text)
        if seconds_left > LONG_WAIT and needs_hint:
            needs_hint = False
            note("This will take a while. With --budget 10m, say, you get a valid index sooner, with wider bands.")

    try:
        with bar:
            yield update
    except KeyboardInterrupt:
        note("Stopped. Finished batches are stored: run again to go on, or `tonewatch report` to see the index so far.")
        raise SystemExit(130) from None


def show_events(events: "pl.DataFrame") -> None:
    """From rows of `numbered_events`."""
    for event in events.to_dicts():
        print(printable(f"{event['when']}: {event['text']}"))
        if event["title"]:
            story = "" if event["story"] is None else f" (story {event['story']})"
            print(printable(f"    {event['title'][:_LONGEST_TITLE]}{story}"))


def show_report(fit: "Fit", provenance: "Provenance", out: Path) -> None:
    from tonewatch.report.page import report_events
    from tonewatch.report.wording import comparison_sentences, headline, scoring_status, topic_summaries

    if scored := scoring_status(provenance):
        print(scored)
    if provenance.subject:
        print(printable(provenance.subject))
    events = report_events(fit, provenance)
    show_events(events.filter("is_leading"))
    if lesser := len(events.remove("is_leading")):
        print(f"The report has {lesser:,} more.")
    print(headline(fit))
    width = max(map(len, fit.topics))
    print(f"{'':{width}}  {f'latest {fit.readings.noun} (90% band)':22}  tone over the whole period")
    for row in topic_summaries(fit):
        verdict = "moved" if row.moved else "no detectable movement"
        if not row.has_latest_news:
            verdict += f"; no scored news in the latest {fit.readings.noun}"
        elif row.unmatched_share is not None:
            verdict += f"; no word matched in {row.unmatched_share:.0%}"
        print(f"{row.topic:{width}}  {row.latest:+.2f} ({row.lower:+.2f} to {row.upper:+.2f})  {verdict}")
    for sentence in comparison_sentences(fit, provenance):
        print(printable(sentence))
    print(f"Report: {out / 'report.html'}")
