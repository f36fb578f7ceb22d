"""From whatever went wrong to an answer, and to a line of the log that holds nothing of the request."""

import json
import logging
import time
import traceback

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pyprivface.errors import InputError, PoorSignatureError
from pyprivface.gallery import (
    DamagedGalleryError,
    GalleryError,
    NoGalleryError,
    StoreError,
    UnknownPersonError,
    WrongEncoderError,
    WrongKeyError,
)
from pyprivface.service.errors import STATUS, ServiceError

log = logging.getLogger("pyprivface.service")

_NAMING_NOBODY = (StoreError, WrongKeyError, WrongEncoderError, DamagedGalleryError, NoGalleryError)
_QUIET_SECONDS = 10  # an outage fails every request, and is logged this often
_JSON = "Send a JSON object with Content-Type: application/json, as /openapi.json describes it."


class Refusals:
    def __init__(self) -> None:
        self._quiet_until = 0.0

    def response(self, error: Exception) -> Response:
        refusal = self.explain(error)
        headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
        headers["Cache-Control"] = "no-store"
        if refusal.retry_after:
            headers["Retry-After"] = str(refusal.retry_after)
        if refusal.code == "unauthorized":
            headers["WWW-Authenticate"] = "Bearer"
        if refusal.code == "too_slow":
            headers["Connection"] = "close"
        body = json.dumps({"error": refusal.code, "message": refusal.message})
        return Response(body, STATUS[refusal.code], headers, "application/json")

    def explain(self, error: Exception) -> ServiceError:
        match error:
            case ServiceError():
                return error
            case RequestValidationError():
                first = error.errors()[0]
                where = ".".join(map(str, first["loc"]))[:100]
                return ServiceError(
                    "invalid", f"{where}: {first['msg'].removeprefix('Value error, ')}. {_JSON}"
                )
            case HTTPException(status_code=404):
                return ServiceError(
                    "not_found", "There is nothing at this path. /openapi.json lists the calls."
                )
            case HTTPException(status_code=405):
                return ServiceError("wrong_method", "This path takes another method. See /openapi.json.")
            case HTTPException() | ClientDisconnect():
                return ServiceError("invalid", f"The request cannot be read. {_JSON}")
            case UnknownPersonError():  # only an admin's calls let it through
                return ServiceError("not_found", "Nobody is enrolled under this name. /v1/people lists them.")
            case PoorSignatureError():
                return ServiceError("poor_signature", str(error))
            case InputError():
                return ServiceError("invalid", str(error))
            case GalleryError() | TimeoutError():
                self._log_outage(error)
                message = (
                    "The gallery's database is down or busy. Try again shortly; the service's log says more."
                )
                return ServiceError("unavailable", message, 1)
        # An exception's own text may quote what was sent.
        log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return ServiceError("internal", "The service has a fault. Report it with the service's log.")

    def _log_outage(self, error: Exception) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            log.error("Unavailable: %s", error if isinstance(error, _NAMING_NOBODY) else type(error).__name__)
