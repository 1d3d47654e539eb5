"""Flags that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer

from tonewatch.cli import STARTED
from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError

_DB_HELP = "The store: a SQLite file or a postgresql:// URL. Default: TONEWATCH_DB, else tonewatch.db."

Flags = dict[str, Any]
Out = Annotated[Path, typer.Option(help="The folder for the report.")]
BudgetFlag = Annotated[
    str | None, typer.Option("--budget", help="The whole command's wall time, downloads aside, such as 10m or 2h.")
]
Db = Annotated[str | None, typer.Option(help=_DB_HELP, show_default=False)]
Compare = Annotated[Path | None, typer.Option(help="A file of dates and values to draw beside the index.")]
AsJson = Annotated[bool, typer.Option("--json", help="JSON instead of a table.")]
Since = Annotated[str | None, typer.Option(help="The first day, such as 2024-01-31.", show_default=False)]
Until = Annotated[str | None, typer.Option(help="The last day.", show_default=False)]
DEFAULT_OUT = Path("tonewatch-report")


class Group(NamedTuple):
    """`target` names the command's parameter that receives the given flags, as a dictionary."""

    target: str
    panel: str
    flags: dict[str, tuple[Any, str]]  # name: type, help


STORE = Group("settings", "Options", {"db": (str, _DB_HELP)})
ZONE = Group(
    "settings", "Windows", {"timezone": (str, "Zone of the windows, and of times that name none. Default: UTC.")}
)
WINDOWS = Group(
    "settings",
    "Windows",
    {
        "window": (str, "day, week, month, or a length such as 3d. Default: week."),
        **ZONE.flags,
        "week_start": (str, "First day of the week. Default: monday."),
    },
)
PRESET = Group(
    "settings",
    "Options",
    {"preset": (Literal["default", "paper"], "paper: FinBERT, BART-MNLI and the paper's model, with no corrections.")},
)
MODEL = Group(
    "settings",
    "Index",
    {
        "variant": (Literal["hierarchical", "pooled", "noise-only", "homoscedastic"], "Default: hierarchical."),
        "threshold": (float, "Relevance below this counts as none. Default: 0.25."),
        "noise": (
            Literal["gaussian", "student"],
            "student keeps one-window shocks out of the line. Default: gaussian.",
        ),
        "no_fixed_mix": (bool, "Do not adjust for the outlets' levels."),
        "no_merge_copies": (bool, "Count every copy of a headline."),
        "seed": (int, "Seed of the sampler. Default: 0."),
        "draws": (int, "Kept draws in each of the 8 chains. Default: 500."),
    },
)
TIMING = Group(
    "view",
    "Index",
    {
        "as_of": (str, "Use only what was known before this day began."),
        "realtime": (bool, "Add each window's level as it seemed at the time, by refitting at every window."),
    },
)
SUBJECT = Group(
    "view",
    "Index",
    {
        **TIMING.flags,
        "query": (str, "The tone of the headlines that a saved query or any phrase matches."),
        "group": (str, "Only the outlets of this group, from tonewatch.toml."),
        "overall": (bool, "One series for all headlines, in place of the topics."),
    },
)
WEBHOOK = Group("settings", "Options", {"webhook": (str, "Post each alert here, once. Default: TONEWATCH_WEBHOOK.")})
SCORERS = Group(
    "settings",
    "Scoring",
    {
        "topic": (list[str], "id=description, or a description; repeat for more. Default: the paper's eight."),
        "no_topics": (bool, "Tone alone, as one series named all."),
        "tone_model": (str, "A zero-shot model or sentiment classifier; words for the word list, or words:FILE."),
        "text": (Literal["title", "summary", "body"], "What is scored beside the title. Default: title."),
        "language": (
            str,
            "Keep out articles in other languages: a code such as de, or any. Default: en, for our models.",
        ),
        "topic_model": (str, "Hub name or folder of a zero-shot model."),
    },
)
STORIES = Group(
    "settings", "Scoring", {"story_model": (str, "A sentence-embedding model, or words for shared vocabulary alone.")}
)
HARDWARE = Group(
    "settings",
    "Scoring",
    {
        "device": (str, "auto, cpu, cuda, cuda:1 or mps. Default: auto."),
        "precision": (Literal["auto", "bf16", "fp32"], "Default: bf16 where the processor has it."),
        "exact": (bool, "Take no shortcuts, and score again what they scored."),
        "ray": (str, "Score on the Ray cluster at this address, or auto for one on this machine."),
        "no_check_model": (bool, "Skip the test of each model on two English headlines."),
    },
)


def command_budget(length: str | None) -> Budget:
    budget = Budget(length, STARTED)
    budget.reserve(1.0)  # unloading PyTorch
    return budget


def with_flags(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the groups' flags to a command's signature, which is where Typer looks for them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        targets = {group.target for group in groups}

        @functools.wraps(command)
        def collect(context: typer.Context, **arguments: Any) -> None:
            given: dict[str, Flags] = {target: {} for target in targets}
            arguments["db"] = arguments.get("db") or context.obj  # --db may also come before the command
            for group in groups:
                for name in group.flags:
                    if (value := arguments.pop(name)) is not None and value is not False and value != []:
                        given[group.target][name] = value
            arguments.pop("db", None)
            command(**arguments, **{target: _translated(flags) for target, flags in given.items()})

        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in targets]
        context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
        shared = [_parameter(name, *flag, group.panel) for group in groups for name, flag in group.flags.items()]
        collect.__signature__ = inspect.Signature([context, *own, *shared])  # type: ignore[attr-defined]
        return collect

    return decorate


def _parameter(name: str, kind: Any, text: str, panel: str) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=panel, show_default=False)
    annotation, default = (Annotated[bool, option], False) if kind is bool else (Annotated[kind | None, option], None)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _translated(flags: Flags) -> Flags:
    """From the flags' spelling to that of the settings."""
    if "topic" in flags and "no_topics" in flags:
        raise InputError("Give --topic or --no-topics, not both.")
    if flags.pop("no_topics", False) or "topic" in flags:
        flags["topics"] = flags.pop("topic", [])
    for name in [name for name in flags if name.startswith("no_")]:
        flags[name.removeprefix("no_")] = not flags.pop(name)
    return flags
