"""Writes commands.md and api.md from the code. A test fails when they are out of date."""

import inspect
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import tonewatch
from tonewatch.cli import adding, options
from tonewatch.cli.commands import app
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.pipeline.publish.vintages import Vintages
from tonewatch.web.app import create_app

NOTICE = "Written from the code by `python docs/generate.py`."
GROUPS = [group for group in (vars(options) | vars(adding)).values() if isinstance(group, options.Group)]
SHARED = {name: flag for group in GROUPS for name, flag in group.flags.items()}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(" ".join(cell.split()) for cell in cells) + " |" for cells in lines)


def command_sections(path, command):
    shared = [one for one in command.params if one.name in SHARED and SHARED[one.name][1] == one.help]
    own = [one for one in command.params if one not in shared]
    yield f"## {path}\n\n{command.help}"
    if own:
        yield table(["Argument", "Meaning"], (parameter_cells(one, command) for one in own))
    if shared:
        yield "[Also](#shared-flags): " + " ".join(f"`{one.opts[0]}`" for one in shared)
    for name, child in sorted(getattr(command, "commands", {}).items()):
        yield from command_sections(f"{path} {name}", child)


def choices(annotation):
    arguments = get_args(annotation)
    return (
        list(arguments) if get_origin(annotation) is Literal else [one for part in arguments for one in choices(part)]
    )


def meaning(text, annotation, default=None):
    listed = ", ".join(choices(annotation))
    return " ".join(filter(None, [listed and f"One of {listed}.", text, default and f"Default: {default}."]))


def parameter_cells(parameter, command):
    name = parameter.opts[0] if parameter.opts[0].startswith("-") else (parameter.metavar or parameter.name).upper()
    return f"`{name}`", meaning(
        parameter.help, inspect.signature(command.callback).parameters[parameter.name].annotation, parameter.default
    )


def commands():
    flags = table(
        ["Flag", "Meaning"],
        ((f"`--{name.replace('_', '-')}`", meaning(text, kind)) for name, (kind, text) in SHARED.items()),
    )
    return ["# Commands", NOTICE, *command_sections("tonewatch", typer.main.get_command(app)), "## Shared flags", flags]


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
    return f"`{name}{inspect.Signature(plain)}`".replace("=None", "=")


def members(kind):
    for name, member in vars(kind).items():
        if (
            not name.startswith("_")
            and (inspect.isfunction(member) or isinstance(member, property | cached_property))
            and member.__doc__
        ):
            yield call(name, member) if inspect.isfunction(member) else f"`{name}`", member.__doc__


def api():
    public = {name: getattr(tonewatch, name) for name in tonewatch.__all__}
    errors = {name: value for name, value in public.items() if inspect.isclass(value) and issubclass(value, Exception)}
    yield from ("# API", f"{NOTICE} `name=` marks an optional argument. [Reference](reference.md) has the tables.")
    for name, value in (public | {"Monitor.sources": Registry, "Monitor.vintages": Vintages}).items():
        if name not in errors:
            made_by_users = name in public and name != "Fit"
            yield from (f"## {name}", *[call(name, value)] * made_by_users, inspect.getdoc(value))
            if inspect.isclass(value) and (rows := list(members(value))):
                yield table(["Member", "Meaning"], rows)
    yield from (
        "## Errors",
        table(["Name", "Meaning"], ((f"`{name}`", error.__doc__) for name, error in errors.items())),
    )
    described = create_app().openapi()
    yield from (
        "## HTTP",
        table(["GET", "Parameters", "Tables", "Meaning"], (view_cells(path, described) for path in described["paths"])),
    )


def view_cells(path, described):
    view, schemas = described["paths"][path]["get"], described["components"]["schemas"]
    tables = [
        name
        for name, field in schemas[view["operationId"].title()]["properties"].items()
        if field.get("items", {}).get("type") == "object"
    ]
    return (
        f"`{path}`",
        ", ".join(one["name"] for one in view["parameters"] if one["in"] == "query"),
        ", ".join(tables),
        view["description"],
    )


def pages():
    return {"commands.md": "\n\n".join(commands()) + "\n", "api.md": "\n\n".join(api()) + "\n"}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
