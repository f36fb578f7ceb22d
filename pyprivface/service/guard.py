"""What every call under /v1 passes, in this order: its token, its role, and the limits on its body."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from pyprivface.service.attempts import Attempts
from pyprivface.service.bodies import Problem
from pyprivface.service.callers import Caller
from pyprivface.service.errors import ServiceError, unauthorized
from pyprivface.service.metrics import Metrics
from pyprivface.service.refusals import Refusals
from pyprivface.service.service import Service

PATIENCE_SECONDS = 10  # with a database that does not answer
_MAX_BODY, _MAX_THIN_BODY = 1 << 20, 1 << 24

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


@dataclass(frozen=True)
class Worker:
    service: Service
    attempts: Attempts
    metrics: Metrics
    refusals: Refusals


class Call(Request):
    """A request that has passed. A route takes it in place of dependencies, which cost more than a match."""

    worker: Worker
    caller: Caller
    content = b""

    async def body(self) -> bytes:
        return self.content


def open_to(*roles: str) -> dict[str, Any]:
    """A route's options. A ticket's role is `ticket`, or `ticket:ACTION` for one kind."""
    return {
        "openapi_extra": {"security": [{"token": []}], "x-roles": list(map(str, roles))},
        "responses": {"4XX": {"model": Problem}, 422: {"model": Problem}, 503: {"model": Problem}},
    }


class GuardedRoute(APIRoute):
    """FastAPI reads a whole body before any dependency runs, so the checks wrap its handler."""

    def get_route_handler(self) -> Handler:
        handler, roles = super().get_route_handler(), (self.openapi_extra or {})["x-roles"]

        async def guarded(request: Request) -> Response:
            call, start = Call(request.scope, request.receive), time.perf_counter()
            call.worker = worker = request.app.state.worker
            try:
                async with asyncio.timeout(PATIENCE_SECONDS + worker.service.settings.body_seconds):
                    call.caller = await _caller(call)
                    _require_role(call.caller, roles)
                    if self.body_field:
                        call.content = await _read_body(call)
                    response = await handler(call)
                response.headers.setdefault("Cache-Control", "no-store")
            except Exception as error:
                response = worker.refusals.response(error)
            worker.metrics.answered(self.name, response.status_code, time.perf_counter() - start)
            return response

        return guarded


async def _caller(call: Call) -> Caller:
    scheme, _, secret = call.headers.get("Authorization", "").partition(" ")
    caller = await call.worker.service.caller(secret.strip()) if scheme.lower() == "bearer" else None
    if caller is None:
        raise unauthorized()
    return caller


def _require_role(caller: Caller, roles: list[str]) -> None:
    role = f"{caller.role}:{caller.ticket.action}" if caller.ticket else caller.role
    if caller.role not in roles and role not in roles:
        raise ServiceError(
            "forbidden", f"This call is not open to {role}. Call as one of: {', '.join(roles)}."
        )


async def _read_body(call: Call) -> bytes:
    settings = call.worker.service.settings
    limit = _MAX_THIN_BODY if settings.thin_clients else _MAX_BODY
    declared = call.headers.get("Content-Length", "")
    if declared.isdecimal() and float(declared) > limit:
        raise _too_large(limit)
    body = bytearray()
    try:
        async with asyncio.timeout(settings.body_seconds):
            async for part in call.stream():
                body += part
                if len(body) > limit:
                    raise _too_large(limit)
    except TimeoutError:
        message = (
            f"The body took over {settings.body_seconds:g} seconds. Check the network and send it again."
        )
        raise ServiceError("too_slow", message) from None
    return bytes(body)


def _too_large(limit: int) -> ServiceError:
    return ServiceError(
        "too_large", f"The body is over {limit >> 20} MiB. Send fewer signatures, and no photo."
    )
