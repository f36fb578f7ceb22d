"""The `pyprivface` command. Each module here parses, calls and prints, and imports the rest on demand."""

import sys
import traceback
from typing import Annotated

import typer

from pyprivface import progress
from pyprivface.cli import (
    audit,
    bench,
    capture,
    demo,
    doctor,
    evaluate,
    export,
    gallery,
    service,
    train,
    web_demo,
)
from pyprivface.cli.options import describe
from pyprivface.errors import PrivFaceError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # users' text stays text
    pretty_exceptions_enable=False,  # a traceback must not print local variables
)
app.command()(demo.demo)
app.command()(web_demo.demo_web)
capture.register(app)
gallery.register(app)
service.register(app)
for command in (evaluate.evaluate, train.train, export.export):
    app.command()(command)
app.add_typer(audit.group, name="audit")
app.command()(bench.bench)
app.command()(doctor.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        typer.echo(f"pyprivface {metadata.version('pyprivface')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """On-device privacy for face recognition. Start with `pyprivface demo`."""


def main() -> None:
    progress.show()
    try:
        app(prog_name="pyprivface")
    except (PrivFaceError, OSError) as error:
        typer.echo(f"Error: {describe(error)}", err=True)
        sys.exit(2)
    except Exception:  # Python's own status for this is 1, which here means a stranger
        traceback.print_exc()
        sys.exit(2)
