"""pyprivface demo-web"""

from pathlib import Path
from typing import Annotated

import typer

from pyprivface.errors import needs_extra


def demo_web(
    out: Annotated[Path, typer.Option(help="The folder of `pyprivface demo`. It is made if missing.")] = Path(
        "demo"
    ),
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    page: Annotated[Path | None, typer.Option(help="The built page, if not that of this clone.")] = None,
    keep: Annotated[
        Path | None, typer.Option(help="Keep the gallery and its key here. Otherwise they are erased.")
    ] = None,
) -> None:
    """Start the service and a page to enrol and sign in by camera, on this machine only."""
    with needs_extra("demo"):
        from pyprivface.web_demo import open_web_demo

    with open_web_demo(out, port=port, page=page, keep=keep) as demo:
        typer.echo(f"Open {demo.url}/ in a browser. Sample photos are in {demo.faces}. Ctrl-C stops.")
        demo.run()
