"""Say why a node has no link to its station, and what to do about it."""

import socket
import ssl
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

REFUSAL_HEADER = "Cellfed-Refusal"
"""The station's gate sets this when it does not know a node's key."""
_CLOCK_TOLERANCE_SECONDS = 4.0  # Flower's is 5 s, and the Date header drops the fraction


def diagnose(error: Exception, station: str) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return _diagnose_reply(error.response, station)
    causes = list(_causes(error))
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return (
            f"Wrong CA: the certificate at {station} is not signed by this node's ca.crt. It is another "
            "station, or its keys were made anew. Enroll this node on it again."
        )
    if any(isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER" for cause in causes):
        return _not_a_station(station)
    if any(isinstance(cause, socket.gaierror) for cause in causes):
        return f"Wrong address, or no network: the host name in {station} is unknown. Check the address."
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return (
            f"The station at {station} is unreachable ({error}). "
            "Check the address, the network, and that the station runs."
        )
    return f"The link to the station at {station} broke ({type(error).__name__}: {error})."


def _diagnose_reply(response: httpx.Response, station: str) -> str:
    if REFUSAL_HEADER in response.headers:
        return "The station does not know this node's key: it is revoked, or not yet enrolled. Enroll it."
    match response.status_code:
        case HTTPStatus.UNAUTHORIZED if abs(ahead := _seconds_ahead(response)) > _CLOCK_TOLERANCE_SECONDS:
            return (
                f"Wrong clock: this node is {abs(ahead):,.0f} s {'ahead of' if ahead > 0 else 'behind'} the "
                "station, which refuses its signatures. Have it take its time from the station's host."
            )
        case HTTPStatus.UNAUTHORIZED:
            return "The station has restarted, and has ended this node's session."
        case HTTPStatus.PRECONDITION_FAILED:
            return (
                "The station counts this node as online already. After a crash that ends within 20 s. "
                "If it lasts, two machines share one enrolment: enroll each."
            )
        case HTTPStatus.FORBIDDEN:
            return "The run ended while this node worked for it."
        case HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return "The station refused this node's reply as too large. Use a smaller model."
        case HTTPStatus.BAD_GATEWAY | HTTPStatus.GATEWAY_TIMEOUT:
            return f"The station at {station} is up, and its SuperLink is not yet."
        case HTTPStatus.NOT_FOUND | HTTPStatus.METHOD_NOT_ALLOWED | HTTPStatus.NOT_IMPLEMENTED:
            return _not_a_station(station)
    return f"The station at {station} answered {response.status_code}: {response.text[:200]!r}."


def _not_a_station(station: str) -> str:
    return f"Wrong address: what answers at {station} is not a cellfed station. Check the host and the port."


def _seconds_ahead(response: httpx.Response) -> float:
    try:
        return time.time() - parsedate_to_datetime(response.headers.get("date", "")).timestamp()
    except ValueError:
        return 0.0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
