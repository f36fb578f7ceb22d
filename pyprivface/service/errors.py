"""A refusal, as the service sends it and its client raises it."""

from pyprivface.errors import PrivFaceError

STATUS = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_taken": 403,
    "not_found": 404,
    "wrong_method": 405,
    "too_slow": 408,
    "stale_challenge": 409,
    "ticket_used": 409,
    "refused": 409,
    "too_large": 413,
    "invalid": 422,
    "bad_seal": 422,
    "wrong_release": 422,
    "poor_signature": 422,
    "too_many_failures": 429,
    "internal": 500,
    "unavailable": 503,
}


class ServiceError(PrivFaceError):
    """`code` is the protocol's `error`. `retry_after` is in seconds, where waiting helps."""

    def __init__(self, code: str, message: str, retry_after: int | None = None) -> None:
        super().__init__(code, message, retry_after)
        self.code, self.message, self.retry_after = code, message, retry_after

    def __str__(self) -> str:
        return self.message


def unauthorized() -> ServiceError:
    return ServiceError(
        "unauthorized",
        "The token or ticket is missing, wrong, revoked or expired. Send a current one as `Authorization: "
        "Bearer ...`. `pyprivface token create` makes a token, and a back end gets tickets.",
    )
