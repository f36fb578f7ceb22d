"""The FastAPI app of one worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException

from pyprivface.gallery import GalleryError
from pyprivface.service import bodies, routes
from pyprivface.service.attempts import Attempts
from pyprivface.service.guard import PATIENCE_SECONDS, Worker
from pyprivface.service.metrics import Metrics
from pyprivface.service.refusals import Refusals
from pyprivface.service.service import Service
from pyprivface.service.settings import Settings

_SWEEP_SECONDS = 1


def create_app(settings: Settings, *, prepare: bool = True) -> FastAPI:
    """With `prepare`, it makes a missing gallery, and raises if it cannot use the one that is there."""
    service = Service(settings)
    try:
        if prepare:
            service.prepare()
        with suppress(GalleryError):
            service.check()  # loads the gallery now, if the database is up, so that no caller waits for that
        worker = Worker(service, Attempts(service), Metrics(), Refusals())
    except BaseException:
        service.close()
        raise
    # The pages of /docs would load their scripts from another host.
    app = _App(
        title="pyprivface",
        version="1",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # which would export what callers send
    )
    app.state.worker = worker
    app.router.routes[:0] = routes.router.routes  # first, and not nested as by include_router: both take time

    @app.get("/health", response_model=bodies.Health, responses={503: {"model": bodies.Problem}})
    async def health() -> bodies.Health | Response:
        """Whether this worker can reach its gallery."""
        try:
            await asyncio.wait_for(worker.service.health.submit(None), PATIENCE_SECONDS)
        except Exception as error:
            return worker.refusals.response(error)
        return bodies.Health(status="ok")

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return worker.refusals.response(error)

    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Type", "If-None-Match"],
            expose_headers=["ETag", "Retry-After"],
        )
    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[dict[str, float]]:
    worker: Worker = app.state.worker
    stopping = asyncio.Event()
    sweeping = asyncio.create_task(_keep_sweeping(worker, stopping))
    yield {"body_seconds": worker.service.settings.body_seconds}
    stopping.set()
    await sweeping
    await asyncio.to_thread(worker.service.close)


async def _keep_sweeping(worker: Worker, stopping: asyncio.Event) -> None:
    more = False
    while not stopping.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), _SWEEP_SECONDS / 20 if more else _SWEEP_SECONDS)
        try:
            more = await asyncio.to_thread(worker.service.sweep)
        except Exception as error:
            more = False
            worker.refusals.explain(error)  # which logs it
