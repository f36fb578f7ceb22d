"""The service and the browser's demo page on loopback, with the little back end that a site needs."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.base import RequestResponseEndpoint

from pyprivface.demo import run_demo
from pyprivface.errors import InputError
from pyprivface.release import Release
from pyprivface.sealing.keys import Key
from pyprivface.service import Role, ServiceError, Settings, Tokens
from pyprivface.service.app import create_app
from pyprivface.service.client import Client
from pyprivface.service.errors import STATUS

HOST = "127.0.0.1"
BUILT_PAGE = Path("clients/web/build/demo")
# The browser then refuses anything from another host.
_POLICY = (
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' data:; "
    "base-uri 'none'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class WebDemo:
    """Callers can connect already, and are answered once it runs."""

    url: str
    faces: Path
    app: FastAPI
    listener: socket.socket

    def run(self) -> None:
        """Until Ctrl-C."""
        config = uvicorn.Config(self.app, log_level="warning", ws="none")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self.listener])


@contextmanager
def open_web_demo(out: Path, *, port: int, page: Path | None, keep: Path | None) -> Iterator[WebDemo]:
    """Uses the release that `pyprivface demo` left in `out`, or makes it. `keep` holds gallery and key."""
    page = _find_page(page)
    with _listen(port) as listener, tempfile.TemporaryDirectory() as scratch:
        if not (out / "release").exists():
            run_demo(out)
        state, faces = keep or Path(scratch), (out / "faces").resolve()
        settings = Settings(out / "release", str(state / "people.db"), state / "keys" / "matcher.key")
        if not settings.key.exists():
            Key.generate().save(settings.key)
        app = create_app(settings)
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        app.include_router(_back_end(settings, url, faces))
        app.mount("/", StaticFiles(directory=page, html=True))
        app.exception_handler(ServiceError)(_pass_on)
        app.middleware("http")(_keep_to_itself)
        # The page is given an admin's token, so no other site may reach it under a name of its own.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
        yield WebDemo(url, faces, app, listener)


def _find_page(given: Path | None) -> Path:
    places = [given] if given else [BUILT_PAGE, Path(__file__).parents[1] / BUILT_PAGE]
    for place in places:
        if (place / "index.html").is_file():
            return place
    raise InputError(
        f"There is no built page in {places[0]}. In a clone, run `npm ci && npm run demo` in clients/web, "
        "which builds it and starts this command."
    )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from None


def _back_end(settings: Settings, url: str, faces: Path) -> APIRouter:
    """A real one decides who may enrol a name, and ties a ticket's id to the browser's session."""
    secrets = {}
    with Tokens(settings.gallery, Key.load(settings.key)) as tokens:
        for role in Role:
            tokens.revoke(f"demo {role}")
            secrets[role] = tokens.create(f"demo {role}", role)
    service = Client(url, secrets[Role.BACKEND])
    digest = Release.open(settings.release).digest
    router = APIRouter(prefix="/demo", include_in_schema=False)

    @router.post("/setup")
    def setup() -> dict[str, str]:
        roles = {"kiosk_token": secrets[Role.KIOSK], "admin_token": secrets[Role.ADMIN]}
        return {"digest": digest, "faces": str(faces), **roles}

    @router.post("/ticket")
    def ticket(
        action: Annotated[Literal["enroll", "verify"], Body()], name: Annotated[str, Body()]
    ) -> dict[str, Any]:
        return asdict(service.ticket(action, name))

    @router.post("/result")
    def result(id: Annotated[str, Body(embed=True)]) -> dict[str, str]:
        return {"status": service.result(id).status}

    return router


def _pass_on(_: Request, error: ServiceError) -> Response:
    return JSONResponse({"error": error.code, "message": error.message}, STATUS.get(error.code, 500))


async def _keep_to_itself(request: Request, answer: RequestResponseEndpoint) -> Response:
    response = await answer(request)
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers.setdefault("Cache-Control", "no-cache")  # or a rebuilt page would mix with the last
    return response
