"""Writes commands.md and api.md from the code. A test fails when they are out of date."""

import inspect
import re
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, get_args, get_origin

import typer

import tonewatch
from tonewatch.cli import adding, options
from tonewatch.cli.commands import app
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.pipeline.publish.vintages import Vintages
from tonewatch.web.app import create_app

NOTICE = "Written from the code by `python docs/generate.py`."
GROUPS = {
    name.lower(): group for name, group in (vars(options) | vars(adding)).items() if isinstance(group, options.Group)
}
EVERY_VIEW = ("format", "table", "chart")
INDEX = ("`--preset`", "*windows*", "*model*", "*scorers*", "*hardware*")


class Flag(NamedTuple):
    name: str
    values: str
    meaning: str

    def entry(self):
        return "`" + f"{self.name} {self.values}".strip() + "`", self.meaning


def entries(rows):
    """A list of names and their meanings."""
    return "\n".join(" ".join(f"- {name}: {meaning}".split()).removesuffix(":") for name, meaning in rows)


def all_commands(command, path=()):
    yield path, command
    for name, child in sorted(getattr(command, "commands", {}).items()):
        yield from all_commands(child, (*path, name))


def choices(annotation):
    arguments = get_args(annotation)
    if get_origin(annotation) is Literal:
        return list(arguments)
    return [one for part in arguments for one in choices(part)]


def flags_of(command):
    """By each parameter's name and help."""
    annotations = inspect.signature(command.callback).parameters
    found = {}
    for parameter in command.params:
        spelling = parameter.opts[0]
        if not spelling.startswith("-"):
            spelling = (parameter.metavar or parameter.name).upper()
        elif parameter.secondary_opts:
            spelling = spelling.replace("--", "--[no-]")
        values = "|".join(choices(annotations[parameter.name].annotation))
        meaning = parameter.help or ""
        if parameter.default:
            meaning += f" Default: {parameter.default}."
        found[parameter.name, parameter.help] = Flag(spelling, values, meaning)
    return found


def flag_sets(all_flags):
    """The groups of flags that several commands take whole, and that lie within no other group."""
    groups = {name: [(flag, text) for flag, (_, text) in group.flags.items()] for name, group in GROUPS.items()}
    return {
        name: keys
        for name, keys in groups.items()
        if len(keys) > 1
        and not any(set(keys) < set(other) for other in groups.values())
        and sum(flags.keys() >= set(keys) for flags in all_flags) > 1
    }


def command_section(path, command, flags, sets, shared):
    """`shared` flags and whole `sets` are only named here."""
    whole = [name for name, keys in sets.items() if flags.keys() >= set(keys)]
    rest = [flag for key, flag in flags.items() if not any(key in sets[name] for name in whole)]
    arguments = [flag.name for flag in rest if not flag.name.startswith("-")]
    named = [f"`{flag.name}`" for flag in rest if flag in shared and flag.name not in [*arguments, "--db"]]
    named += [f"*{name}*" for name in whole]
    if set(named) >= set(INDEX):
        named = [name for name in named if name not in INDEX] + ["*index*"]
    yield " ".join(["##", *(path or ["tonewatch"]), *arguments])
    yield f"{command.help} Takes {', '.join(named)}." if named else command.help
    if own := [flag for flag in rest if flag not in shared and (flag.meaning or flag.values)]:
        yield entries(flag.entry() for flag in own)


def commands():
    by_path = dict(all_commands(typer.main.get_command(app)))
    flags = {path: flags_of(command) for path, command in by_path.items()}
    sets = flag_sets(flags.values())
    by_key = {key: flag for own in flags.values() for key, flag in own.items()}
    # Where a name has several meanings, the commonest is the shared one, and the others are explained in place.
    uses = Counter(flag for own in flags.values() for flag in own.values() if flag.meaning)
    shared = set({flag.name: flag for flag, count in reversed(uses.most_common()) if count > 1}.values())
    storeless = [f"`{path[0]}`" for path, own in flags.items() if all(flag.name != "--db" for flag in own.values())]

    yield "# Commands"
    yield (
        f"{NOTICE} A name in italics is a set of [shared flags](#shared-flags), and *index* is all of "
        f"{', '.join(INDEX)}. Every command takes `--db`, except {', '.join(storeless)}."
    )
    for path, command in by_path.items():
        yield from command_section(path, command, flags[path], sets, shared)
    loose = shared - {by_key[key] for keys in sets.values() for key in keys}
    yield from ("## Shared flags", entries(flag.entry() for flag in sorted(loose)))
    for name, keys in sets.items():
        yield from (f"### {name}", entries(by_key[key].entry() for key in keys))


def call(name, function):
    """Without annotations, whose spelling differs between versions of Python."""
    plain = [
        one.replace(
            annotation=one.empty,
            default=None if callable(one.default) and one.default is not one.empty else one.default,
        )
        for one in inspect.signature(function).parameters.values()
        if one.name != "self" and not one.name.startswith("_")
    ]
    text = f"`{name}{inspect.Signature(plain)}`".replace("=None", "=")
    text = re.sub(r"Hyperprior\(mean=.*?\)", "", text)  # the method's page has these
    return re.sub(r"(\*, )?budget=, progress=", "...", text)


def summary(documented):
    """The first sentence of its docstring, and the second too if the first says little."""
    sentences = re.split(r"(?<=\.) (?=[A-Z`])", " ".join(inspect.getdoc(documented).split()))
    return " ".join(sentences[: 2 if len(sentences[0].split()) < 6 else 1])


def members(kind):
    for name, member in vars(kind).items():
        is_method = inspect.isfunction(member)
        is_property = isinstance(member, property | cached_property)
        if not name.startswith("_") and (is_method or is_property) and member.__doc__:
            yield call(name, member) if is_method else f"`{name}`", summary(member)


def api():
    public = {name: getattr(tonewatch, name) for name in tonewatch.__all__}
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    errors = {name: value for name, value in classes.items() if issubclass(value, Exception)}
    yield "# API"
    yield (
        f"{NOTICE} Python's `help` says more of each name. `name=` is an optional argument, and `...` stands for the "
        "keywords `budget` and `progress`. [Reference](reference.md) has an example, and the tables' columns."
    )
    yield "## Functions"
    yield entries((call(name, value), summary(value)) for name, value in public.items() if name not in classes)
    parts = {"Monitor.sources": Registry, "Monitor.vintages": Vintages}
    for name, value in sorted((classes | parts).items()):
        if name not in errors:
            is_made_by_users = name in public and name != "Fit"
            yield f"## {name}"
            yield f"{call(name, value)}: {summary(value)}" if is_made_by_users else summary(value)
            if rows := list(members(value)):
                yield entries(rows)
    yield from ("## Errors", entries((f"`{name}`", summary(error)) for name, error in errors.items()))
    described = create_app().openapi()
    yield from ("## HTTP", f"Each is a GET, and also takes `{', '.join(EVERY_VIEW)}`. See [Dashboard](dashboard.md).")
    yield entries(view_entry(path, described) for path in described["paths"])


def view_entry(path, described):
    view = described["paths"][path]["get"]
    fields = described["components"]["schemas"][view["operationId"].title()]["properties"]
    tables = [name for name, field in fields.items() if field.get("items", {}).get("type") == "object"]
    parameters = [one["name"] for one in view["parameters"] if one["in"] == "query"]
    query = "&".join(name for name in parameters if name not in EVERY_VIEW)
    address = f"{path}?{query}" if query else path
    return f"`{address}`", f"{view['description']} Tables: {', '.join(tables)}."


def pages():
    return {"commands.md": "\n\n".join(commands()) + "\n", "api.md": "\n\n".join(api()) + "\n"}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
