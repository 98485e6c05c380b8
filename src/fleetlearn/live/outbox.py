"""What waits to go to one client."""

import asyncio
from collections.abc import Hashable
from typing import Any

Message = dict[str, Any]


class Outbox:
    """A message replaces an unsent one of its kind, so a slow client delays only itself."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, Message] = {}
        self._filled = asyncio.Event()
        self.refusal: asyncio.Future[Message] = asyncio.Future()
        """The last message, which ends the connection."""

    def put(self, message: Message) -> None:
        kind = message["type"], message.get("id")
        self._waiting.pop(kind, None)
        self._waiting[kind] = message
        self._filled.set()

    def refuse(self, reason: str) -> None:
        if not self.refusal.done():
            self.refusal.set_result({"type": "refused", "reason": reason})

    async def take(self) -> Message:
        while not self._waiting:
            self._filled.clear()
            await self._filled.wait()
        return self._waiting.pop(next(iter(self._waiting)))
