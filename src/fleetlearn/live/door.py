"""Who is let in, and for how long."""

import asyncio
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from starlette.requests import HTTPConnection

from fleetlearn.errors import FleetlearnError
from fleetlearn.live.outbox import Outbox
from fleetlearn.live.tokens import Holder, Role, Tokens, digest

_REVIEW_SECONDS = 0.25
_OFFERED = "token."


class Door:
    def __init__(self, tokens: Tokens, origins: Sequence[str]) -> None:
        self._tokens, self._origins = tokens, {origin.rstrip("/").lower() for origin in origins}
        self._hosted: dict[str, Holder] = {}
        self._inside: dict[Outbox, str] = {}

    def issue_for_hosted(self, name: str) -> str:
        """Return a token for one of the server's own robots, which is never stored."""
        token = secrets.token_hex(24)
        self._hosted[digest(token)] = Holder("robot", name)
        return token

    def is_hosted(self, connection: HTTPConnection) -> bool:
        return _key_of(connection) in self._hosted

    def identify(self, connection: HTTPConnection, *roles: Role) -> str:
        """Return the client's name, if it has one of these roles."""
        origin, host = connection.headers.get("origin"), connection.headers.get("host", "")
        if origin is not None and not self._is_ours(origin.lower(), host.lower()):
            raise FleetlearnError("This page is from another origin. See --origins.")
        holder = self._holders().get(_key_of(connection))
        if holder is None:
            raise FleetlearnError("The token is missing, wrong or revoked. Ask for a new one.")
        if holder.role not in roles:
            raise FleetlearnError(f"This token is for the role {holder.role}, not {roles[0]}.")
        return holder.name

    @contextmanager
    def watching(self, connection: HTTPConnection, outbox: Outbox) -> Iterator[None]:
        """Refuse this client as soon as its token is revoked."""
        self._inside[outbox] = _key_of(connection)
        try:
            yield
        finally:
            del self._inside[outbox]

    async def keep_reviewing(self) -> None:
        while True:
            await asyncio.sleep(_REVIEW_SECONDS)
            holders = self._holders()
            for outbox, key in self._inside.items():
                if key not in holders:
                    outbox.refuse("The token was revoked.")

    def _is_ours(self, origin: str, host: str) -> bool:
        return origin in self._origins or origin in (f"http://{host}", f"https://{host}")

    def _holders(self) -> dict[str, Holder]:
        try:
            return self._tokens.holders() | self._hosted
        except FleetlearnError:  # A file that cannot be read lets nobody in.
            return self._hosted


class Rate:
    """A bucket that fills with so many messages a second, and holds twice that."""

    def __init__(self, per_second: int) -> None:
        self._per_second, self._left, self._at = per_second, 2.0 * per_second, time.monotonic()

    def spend(self) -> None:
        now = time.monotonic()
        refilled = self._left + (now - self._at) * self._per_second
        self._left, self._at = min(refilled, 2 * self._per_second) - 1, now
        if self._left < 0:
            raise FleetlearnError(f"More than {self._per_second:,} messages a second is too many.")


def _key_of(connection: HTTPConnection) -> str:
    offers = [p for p in connection.scope.get("subprotocols", ()) if p.startswith(_OFFERED)]
    bearer = connection.headers.get("authorization", "").removeprefix("Bearer ")
    return digest(offers[0].removeprefix(_OFFERED) if offers else bearer)
