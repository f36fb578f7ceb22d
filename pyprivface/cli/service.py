"""The commands of the service: serve, and token."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyprivface.cli.options import DigestOption, GalleryOption, JsonOption, KeyOption, ReleaseOption, show
from pyprivface.errors import needs_extra

if TYPE_CHECKING:
    from pyprivface.service import Tokens

token_group = typer.Typer(help="Make, list and revoke the service's tokens.", no_args_is_help=True)

Label = Annotated[str, typer.Argument(help="What the list and the record call the token.")]


class RoleChoice(StrEnum):
    admin = "admin"
    backend = "backend"
    kiosk = "kiosk"


def register(app: typer.Typer) -> None:
    app.command()(serve)
    app.add_typer(token_group, name="token")


def serve(
    release: ReleaseOption,
    gallery: GalleryOption,
    key: KeyOption,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    workers: Annotated[int, typer.Option(help="Processes, each with the gallery in memory.")] = 1,
    origin: Annotated[
        list[str] | None, typer.Option(help="Let pages of this origin call the service. Repeat it for more.")
    ] = None,
    thin_clients: Annotated[
        bool, typer.Option("--thin-clients", help="Take packets too, which show the face.")
    ] = False,
    tls_certificate: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    false_match_rate: Annotated[float, typer.Option(help="The chance that a stranger is let in.")] = 0.001,
    record_days: Annotated[float, typer.Option(help="How long the record is kept. 0 keeps none.")] = 30,
    name_failures: Annotated[int, typer.Option(help="Failed attempts allowed for each name.")] = 10,
    token_failures: Annotated[int, typer.Option(help="Failed attempts allowed for each token.")] = 300,
    failure_seconds: Annotated[float, typer.Option(help="How long a failed attempt counts.")] = 900,
    challenge_seconds: Annotated[float, typer.Option(help="How long a challenge is good.")] = 60,
    ticket_seconds: Annotated[float, typer.Option(help="How long a ticket is good.")] = 300,
    body_seconds: Annotated[float, typer.Option(help="For a request's head, and for its body.")] = 10,
    release_digest: DigestOption = None,
) -> None:
    """Serve a gallery over HTTP."""
    from pyprivface.service import Settings

    with needs_extra("serve"):
        from pyprivface.service import server

    settings = Settings(
        release,
        gallery,
        key,
        release_digest=release_digest,
        false_match_rate=false_match_rate,
        thin_clients=thin_clients,
        origins=tuple(origin or ()),
        record_days=record_days,
        name_failures=name_failures,
        token_failures=token_failures,
        failure_seconds=failure_seconds,
        challenge_seconds=challenge_seconds,
        ticket_seconds=ticket_seconds,
        body_seconds=body_seconds,
    )
    server.serve(
        settings, host=host, port=port, workers=workers, tls_certificate=tls_certificate, tls_key=tls_key
    )


@token_group.command("create")
def create_token(
    label: Label,
    role: Annotated[RoleChoice, typer.Option(help="What the token may do.")],
    gallery: GalleryOption,
    key: KeyOption,
    as_json: JsonOption = False,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    with _tokens(gallery, key) as tokens:
        secret = tokens.create(label, role)
    show({"label": label, "role": role, "token": secret}, secret, as_json)


@token_group.command("list")
def list_tokens(gallery: GalleryOption, key: KeyOption, as_json: JsonOption = False) -> None:
    """List the tokens, without their secrets."""
    with _tokens(gallery, key) as tokens:
        found = tokens.all()
    rows = [
        {"label": token.label, "role": token.role, "created": token.created.isoformat()} for token in found
    ]
    lines = [f"{token.role:8} {token.created:%Y-%m-%d %H:%M} UTC  {token.label}" for token in found]
    show(rows, "\n".join(lines) or "There are no tokens. `pyprivface token create` makes one.", as_json)


@token_group.command("revoke")
def revoke_token(label: Label, gallery: GalleryOption, key: KeyOption, as_json: JsonOption = False) -> None:
    """End a token and its tickets, at once on every worker. The status is 1 for an unknown label."""
    with _tokens(gallery, key) as tokens:
        revoked = tokens.revoke(label)
    missing = "There is no token of that label. `pyprivface token list` shows them."
    show({"revoked": revoked}, "Revoked." if revoked else missing, as_json)
    raise typer.Exit(0 if revoked else 1)


def _tokens(gallery: str, key: Path) -> Tokens:
    from pyprivface.sealing.keys import Key
    from pyprivface.service import Tokens

    return Tokens(gallery, Key.load(key))
