"""The client's HTTP, on the standard library, so that a device needs no more than the base install."""

import ipaddress
import json
import re
import ssl
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlsplit

from pyprivface.errors import InputError
from pyprivface.files import StrPath
from pyprivface.service.errors import ServiceError

_MAX_ANSWER = 1 << 25


class _NoRedirects(request.HTTPRedirectHandler):
    """urllib would hand the token to wherever a redirect points."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Transport:
    def __init__(self, url: str, token: str, ca: StrPath | None, allow_http: bool, timeout: float) -> None:
        secure, host = _parts(url)
        if not (secure or allow_http or is_loopback(host)):
            raise InputError(
                "Over http://, anyone on the way could take the token or swap the public key. Use https://, "
                "or pass allow_http=True on a network that you trust."
            )
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise InputError("Give a token as `pyprivface token create` printed it, or a ticket.")
        handlers: list[request.BaseHandler] = [_NoRedirects()]
        if secure:
            try:
                handlers.append(request.HTTPSHandler(context=ssl.create_default_context(cafile=ca)))
            except OSError as error:
                raise InputError(f"Cannot read the certificates in {ca}: {error}. Give a PEM file.") from None
        if is_loopback(host):
            handlers.append(request.ProxyHandler({}))
        self._url, self._token, self._timeout = url.rstrip("/"), token, timeout
        self._opener = request.build_opener(*handlers)

    def call(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """GET without a body, and POST with one."""
        answer = _as_object(self.fetch(path, body))
        if not answer:
            raise self._not_the_service("no JSON")
        return answer

    def fetch(self, path: str, body: dict[str, Any] | None = None, limit: int = _MAX_ANSWER) -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            try:
                asked = request.Request(f"{self._url}/v1{path}", data, headers)
                with self._opener.open(asked, timeout=self._timeout) as response:
                    return response.read(limit)
            except HTTPError as refusal:
                with refusal:
                    raise self._explain(refusal) from None
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            message = f"Cannot reach the service at {self._url}: {reason}. Check the address, and try again."
            raise ServiceError("unavailable", message) from error

    def _explain(self, refusal: HTTPError) -> ServiceError:
        problem, wait = _as_object(refusal.read(_MAX_ANSWER)), refusal.headers.get("Retry-After", "")
        if not {"error", "message"} <= problem.keys():
            return self._not_the_service(f"status {refusal.code}")
        return ServiceError(
            str(problem["error"]), str(problem["message"]), int(wait) if wait.isdecimal() else None
        )

    def _not_the_service(self, finding: str) -> ServiceError:
        return ServiceError(
            "unavailable",
            f"{self._url} answered with {finding}, unlike the service. Check the address and any proxy.",
        )


def _parts(url: str) -> tuple[bool, str]:
    """Whether it is HTTPS, and the host."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return parts.scheme == "https", parts.hostname
    except ValueError, AttributeError:
        pass
    raise InputError("The service's address is http://HOST:PORT or https://HOST, without a password.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _as_object(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except ValueError, RecursionError:
        return {}
    return found if isinstance(found, dict) else {}
