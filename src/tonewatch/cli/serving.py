"""The dashboard's command."""

import socket
import sys
import warnings
from typing import Annotated

import typer

import tonewatch
from tonewatch.cli.options import HARDWARE, MODEL, PRESET, SCORERS, STORE, STORIES, WINDOWS, Flags, with_flags

app = typer.Typer()
SHORTEST_TOKEN = 16


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL)
def serve(
    settings: Flags,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="TONEWATCH_TOKEN", help="A secret that every request must give.")
    ] = None,
) -> None:
    """The dashboard, and its data as JSON under /api/."""
    import uvicorn

    from tonewatch.settings import load_settings
    from tonewatch.web.app import create_app
    from tonewatch.web.guard import is_loopback

    if not token and not is_loopback(host):
        raise tonewatch.InputError(f"Other machines could reach {host!r}, so set TONEWATCH_TOKEN or pass --token.")
    if token and len(token) < SHORTEST_TOKEN:
        raise tonewatch.InputError(f"A token needs at least {SHORTEST_TOKEN} characters.")
    load_settings(settings)
    sys.setswitchinterval(0.0005)  # else a refresh in another thread holds up each step of a reply for 5 ms
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)  # the pages show them
    server = uvicorn.Server(
        uvicorn.Config(create_app(token, **settings), log_level="warning", timeout_graceful_shutdown=3)
    )
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        # Else a reply's second packet waits for the first one's acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown_host = f"[{host}]" if ":" in host else host
        print(f"Serving http://{shown_host}:{listener.getsockname()[1]}/", flush=True)
        server.run([listener])
