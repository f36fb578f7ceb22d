"""Limits on a request's head, which the app never sees and uvicorn waits for without end."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_GRACE_SECONDS = 60  # for a body that nobody reads, because its request was refused
_MAX_HEAD = 1 << 16


class Connection(HttpToolsProtocol):
    _timer: asyncio.TimerHandle | None = None
    _head_bytes: int | None = 0  # None inside a body

    @property
    def _seconds(self) -> float:
        """A head gets as long as a body does. The app's lifespan says how long."""
        return self.app_state["body_seconds"]

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow(self._seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self._allow(None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:  # type: ignore[override]
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._timer is None:
                self._allow(self._seconds)
        super().data_received(data)
        if (self._head_bytes or 0) > _MAX_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are over 64 KiB. Send fewer.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._allow(self._seconds + _GRACE_SECONDS)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._allow(None)
        super().on_message_complete()

    def _allow(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self.loop.call_later(seconds, self.transport.close)
