"""The dashboard's command."""

import socket
import sys
import warnings
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

import tonewatch
from tonewatch.cli.adding import POLLING
from tonewatch.cli.options import (
    DEFAULT_OUT,
    HARDWARE,
    MODEL,
    PRESET,
    SCORERS,
    STORE,
    STORIES,
    WEBHOOK,
    WINDOWS,
    Flags,
    Out,
    with_flags,
)
from tonewatch.cli.watching import DEFAULT_EVERY, Every, seconds_between_rounds, watch_for_server

if TYPE_CHECKING:
    from tonewatch.web.guard import Guard

app = typer.Typer()
SHORTEST_TOKEN = 16


@app.command()
@with_flags(STORE, PRESET, POLLING, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, WEBHOOK)
def serve(
    settings: Flags,
    watch: Annotated[bool, typer.Option("--watch", help="Also collect, score and alert, as `watch` does.")] = False,
    every: Every = DEFAULT_EVERY,
    out: Out = DEFAULT_OUT,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token or --read-only.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="TONEWATCH_TOKEN", help="A secret that every request must give.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="A public view: no page can set anything up.")] = False,
    allow_remote_changes: Annotated[
        bool, typer.Option("--allow-remote-changes", help="Let whoever has the token set things up from elsewhere.")
    ] = False,
) -> None:
    """The dashboard, and its data as JSON under /api/."""
    import uvicorn

    from tonewatch.pipeline.publish.collector import Collector
    from tonewatch.settings import load_settings
    from tonewatch.web.app import create_app, warm_up

    guard = _guard(host, token, read_only=read_only, allow_remote_changes=allow_remote_changes)
    load_settings(settings)
    collector = Collector(partial(watch_for_server, settings, out, seconds_between_rounds(every)))
    sys.setswitchinterval(0.0005)  # else a refresh in another thread holds up each step of a reply for 5 ms
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)  # the pages show them
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        # Else a reply's second packet waits for the first one's acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if watch:
            tonewatch.Monitor(**settings).close()  # starts the store
        dashboard = create_app(guard, collector, watch=watch, **settings)
        server = uvicorn.Server(uvicorn.Config(dashboard, log_level="warning", timeout_graceful_shutdown=3))
        warm_up(dashboard)
        shown_host = f"[{host}]" if ":" in host else host
        print(f"Serving http://{shown_host}:{listener.getsockname()[1]}/", flush=True)
        try:
            server.run([listener])
        finally:  # a second Ctrl-C skips the application's own ending
            collector.stop()


def _guard(host: str, token: str | None, *, read_only: bool, allow_remote_changes: bool) -> "Guard":
    from tonewatch.web.guard import Guard, is_loopback

    if token and len(token) < SHORTEST_TOKEN:
        raise tonewatch.InputError(f"A token needs at least {SHORTEST_TOKEN} characters.")
    if read_only and allow_remote_changes:
        raise tonewatch.InputError("Give --read-only or --allow-remote-changes, not both.")
    if allow_remote_changes and not token:
        raise tonewatch.InputError("--allow-remote-changes needs a token, so set TONEWATCH_TOKEN or pass --token.")
    if not (token or read_only or is_loopback(host)):
        raise tonewatch.InputError(
            f"Other machines could reach {host!r}, so set TONEWATCH_TOKEN or pass --token. "
            "For a view that anyone may see, pass --read-only."
        )
    return Guard(token, on_loopback=is_loopback(host), read_only=read_only, remote_changes=allow_remote_changes)
