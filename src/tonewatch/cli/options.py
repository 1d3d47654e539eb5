"""Flags that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from tonewatch.cli import STARTED
from tonewatch.core import defaults
from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError

_DB_HELP = f"The store: a SQLite file or a postgresql:// URL. Default: TONEWATCH_DB, else {defaults.DB}."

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
DEFAULT_OUT = Path(defaults.REPORT_FOLDER)


# A flag with both forms, such as --fixed-mix and --no-fixed-mix.
Switch = bool | None


class Group(NamedTuple):
    """`target` names the command's parameter that receives the given flags, as a dictionary."""

    target: str
    panel: str
    flags: dict[str, tuple[Any, str]]  # name: type, help


STORE = Group("settings", "Options", {"db": (str, _DB_HELP)})
ZONE = Group(
    "settings",
    "Windows",
    {"timezone": (str, f"Zone of the windows, and of times that name none. Default: {defaults.TIMEZONE}.")},
)
WINDOWS = Group(
    "settings",
    "Windows",
    {
        "window": (str, f"day, week, month, or a length such as 3d. Default: {defaults.WINDOW}."),
        **ZONE.flags,
        "week_start": (str, f"First day of the week. Default: {defaults.WEEK_START}."),
    },
)
PRESET = Group(
    "settings",
    "Options",
    {"preset": (defaults.Preset, "paper: FinBERT, BART-MNLI and the paper's model, with no corrections.")},
)
MODEL = Group(
    "settings",
    "Index",
    {
        "variant": (defaults.Variant, f"Default: {defaults.VARIANT}."),
        "threshold": (float, f"Relevance below this counts as none. Default: {defaults.THRESHOLD}."),
        "noise": (
            defaults.Noise,
            f"student keeps one-window shocks out of the line. Default: {defaults.NOISE}.",
        ),
        "fixed_mix": (Switch, "Adjust for the outlets' levels. Default: on."),
        "merge_copies": (Switch, "Count wire copy once. Default: on."),
        "seed": (int, f"Seed of the sampler. Default: {defaults.SEED}."),
        "draws": (int, f"Kept draws in each of the 8 chains. Default: {defaults.DRAWS}."),
    },
)
TIMING = Group(
    "view",
    "Index",
    {
        "as_of": (str, "Use only what was known before this day began."),
        "realtime": (Switch, "Add each window's level as it seemed at the time, by refitting at every window."),
    },
)
PERIOD = Group(
    "view",
    "Index",
    {
        "since": (str, "Show only from this day on, such as 2024-01-31. No level changes."),
        "until": (str, "Show only up to this day."),
    },
)
GROUP = Group("view", "Index", {"group": (str, "Only the outlets of this group, from tonewatch.toml.")})
SUBJECT = Group(
    "view",
    "Index",
    {
        **TIMING.flags,
        "query": (list[str], "The headlines that a saved query or any phrase matches; repeat for more."),
        **GROUP.flags,
        "overall": (Switch, "One series for all headlines, in place of the topics."),
    },
)
WEBHOOK = Group("settings", "Options", {"webhook": (str, "Post each alert here, once. Default: TONEWATCH_WEBHOOK.")})
TONE = Group(
    "settings",
    "Scoring",
    {
        "tone_model": (str, "A zero-shot model or sentiment classifier; words for the word list, or words:FILE."),
        "tone_scale": (defaults.ToneScale, "A zero-shot model's tone. Default: graded."),
    },
)
SCORERS = Group(
    "settings",
    "Scoring",
    {
        "topic": (list[str], "id=description, or a description; repeat for more. Default: the paper's eight."),
        "topics": (Switch, "The paper's eight topics; or tone alone, as one series named all."),
        **TONE.flags,
        "text": (defaults.TextField, f"What is scored beside the title. Default: {defaults.TEXT}."),
        "language": (
            str,
            "The news to score: en, another code such as de, or any. Default: en, or any if most is not English.",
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
        "device": (str, f"auto, cpu, cuda, cuda:1 or mps. Default: {defaults.DEVICE}."),
        "precision": (defaults.Precision, "Default: bf16 where the processor has it."),
        "exact": (Switch, "Take no shortcuts, and score again what they scored."),
        "ray": (str, "Score on the Ray cluster at this address, or auto for one on this machine."),
        "check_model": (Switch, "Test each model on two English headlines. Default: on."),
    },
)


def command_budget(length: str | None) -> Budget:
    budget = Budget(length, STARTED)
    budget.reserve(1.0)  # unloading PyTorch
    return budget


def with_flags(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the groups' flags to a command's signature, which is where Typer looks for them.

    A flag that several groups have goes to each of their targets.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        targets = {group.target for group in groups}
        shared: dict[str, inspect.Parameter] = {}
        for group in groups:
            for name, (kind, text) in group.flags.items():
                shared.setdefault(name, _parameter(name, kind, text, group.panel))

        @functools.wraps(command)
        def collect(context: typer.Context, **arguments: Any) -> None:
            arguments["db"] = arguments.get("db") or context.obj  # --db may also come before the command
            given: dict[str, Flags] = {target: {} for target in targets}
            for group in groups:
                for name in group.flags:
                    if arguments[name] is not shared[name].default and arguments[name] != []:
                        given[group.target][name] = arguments[name]
            if "settings" in given:
                given["settings"] = _with_topics(given["settings"])
            own = {name: value for name, value in arguments.items() if name not in shared and name != "db"}
            command(**own, **given)

        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in targets]
        context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
        collect.__signature__ = inspect.Signature([context, *own, *shared.values()])  # type: ignore[attr-defined]
        return collect

    return decorate


def _parameter(name: str, kind: Any, text: str, panel: str) -> inspect.Parameter:
    spelled = name.replace("_", "-")
    flag = f"--{spelled}/--no-{spelled}" if kind == Switch else f"--{spelled}"
    option = typer.Option(flag, help=text, rich_help_panel=panel, show_default=False)
    keyword = inspect.Parameter.KEYWORD_ONLY
    if kind is bool:
        return inspect.Parameter(name, keyword, default=False, annotation=Annotated[bool, option])
    return inspect.Parameter(name, keyword, default=None, annotation=Annotated[kind | None, option])


def _with_topics(flags: Flags) -> Flags:
    """From --topic, --topics and --no-topics to the one setting, in which None is the paper's eight."""
    flags = dict(flags)
    if "topic" in flags and "topics" in flags:
        raise InputError("Give --topic, --topics or --no-topics, not two of them.")
    if "topic" in flags:
        flags["topics"] = flags.pop("topic")
    elif "topics" in flags:
        flags["topics"] = None if flags["topics"] else []
    return flags
