"""The `serve` command."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def serve(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="One or more .colocast files.")],
    # Apart from the first, because the help would show a list's type as Python writes it.
    others: Annotated[list[Path] | None, typer.Argument(metavar="MODEL", hidden=True)] = None,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token in COLOCAST_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Serve models as a calculator for the clinic, and as a JSON API."""
    from colocast.web.access import TOKEN_VARIABLE
    from colocast.web.server import serve as serve_models

    with suppress(KeyboardInterrupt):
        serve_models([model, *(others or ())], host, port, os.environ.get(TOKEN_VARIABLE))
