"""What the terminal shows: results on standard output; progress, warnings and errors on standard error."""

import io
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tonewatch.budget import Budget, spoken_duration
from tonewatch.errors import TonewatchError, TonewatchWarning

if TYPE_CHECKING:
    from tonewatch.model.fit import Fit
    from tonewatch.pipeline.importing import Imported
    from tonewatch.pipeline.scoring import Progress
    from tonewatch.report.provenance import Provenance

LONG_WAIT = 300
_LOG_INTERVAL = 20


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def messages_not_tracebacks() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.simplefilter("always", TonewatchWarning)
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    warnings.showwarning = show
    try:
        yield
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TonewatchError, OSError) as error:
        sys.exit(f"Error: {error}")


@contextmanager
def scoring_progress(budget: Budget) -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, and an occasional line in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    bar = Bar(
        BarColumn(), TextColumn("{task.description}"), console=console, transient=True, disable=not console.is_terminal
    )
    task, logged, hinted = bar.add_task("Getting ready", total=None), 0.0, budget.limited

    def update(progress: "Progress") -> None:
        nonlocal logged, hinted
        done, total, seconds_left = progress.done, progress.total, progress.seconds_left or 0
        eta = min(seconds_left, budget.left)
        ending = "until the budget ends" if eta < seconds_left else "left"
        text = f"Scored {done:,} of {total:,} articles" + (
            f", ETA about {spoken_duration(eta)} {ending}" if done < total else ""
        )
        bar.update(task, completed=done, total=done + (total - done) * eta / (seconds_left or 1), description=text)
        if done == total or (bar.disable and time.monotonic() - logged > _LOG_INTERVAL):
            logged = time.monotonic()
            note(text)
        if seconds_left > LONG_WAIT and not hinted:
            hinted = True
            note("This will take a while. With --budget 10m, say, you get a valid index sooner, with wider bands.")

    try:
        with bar:
            yield update
    except KeyboardInterrupt:
        note("Stopped. Finished batches are stored: run again to go on, or `tonewatch report` to see the index so far.")
        raise SystemExit(130) from None


def import_summary(imported: "Imported") -> str:
    """Warns of unreadable rows, and returns the counts."""
    text = f"{imported.source}: {imported.added:,} added, {imported.known:,} already stored or repeated"
    if imported.replaced_scores:
        text += f", {imported.replaced_scores:,} ready-made scores replaced"
    if imported.unreadable:
        text += f", {len(imported.unreadable):,} unreadable"
        for row in imported.unreadable[:3]:
            note(f"Warning: {imported.source}, row {row.row}: {row.reason}.")
        note(f"Warning: all {len(imported.unreadable):,} unreadable rows are in {imported.unreadable_file}.")
    return text + "."


def show_report(fit: "Fit", provenance: "Provenance", out: Path) -> None:
    from tonewatch.report.wording import coverage, headline, topic_summaries

    if scored := coverage(provenance):
        print(scored)
    print(headline(fit))
    width = max(map(len, fit.topics))
    print(f"{'':{width}}  latest {fit.readings.noun} (90% band)")
    for row in topic_summaries(fit):
        verdict = "moved" if row.moved else "no detectable movement"
        print(f"{row.topic:{width}}  {row.latest:+.2f} ({row.lower:+.2f} to {row.upper:+.2f})  {verdict}")
    print(f"Report: {out / 'report.html'}")
