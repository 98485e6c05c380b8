"""Who may come in. The folder keeps only a hash of each token."""

import hashlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import filelock

from fleetlearn.data.files import read_json, reading, write_json
from fleetlearn.errors import FleetlearnError, unknown_name

Role = Literal["robot", "operator", "monitor"]

_LONGEST_NAME = 64

_Holders = dict[str, "Holder"]


class Holder(NamedTuple):
    role: Role
    name: str


class Tokens:
    """The tokens of a run folder. A running server sees a change within half a second."""

    def __init__(self, run: str | Path) -> None:
        # Hidden, so that a folder with tokens alone still counts as unused.
        self._file = Path(run).expanduser() / ".tokens.json"

    def issue(self, role: Role, name: str) -> str:
        """Return a new token, which cannot be shown again. The holder's earlier ones still work."""
        if role not in get_args(Role):
            raise unknown_name("role", role, get_args(Role), "Choose robot, operator or monitor.")
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise FleetlearnError(
                f"A name must be 1 to {_LONGEST_NAME} printable characters, unlike {name!r:.80}."
            )
        token = secrets.token_hex(24)
        self._change(lambda known: known | {digest(token): Holder(role, name)})
        return token

    def revoke(self, name: str) -> None:
        """End every token of this name."""
        if name not in (names := [holder.name for holder in self.holders().values()]):
            raise unknown_name(
                "token", name, names, f"`fleetlearn token {self._file.parent}` lists them."
            )
        self._change(
            lambda known: {k: holder for k, holder in known.items() if holder.name != name}
        )

    def holders(self) -> _Holders:
        """By the digest of their token."""
        with reading(self._file):
            stored = read_json(self._file) if self._file.exists() else {}
            return {key: Holder(*holder) for key, holder in dict(stored).items()}

    def _change(self, change: Callable[[_Holders], _Holders]) -> None:
        with filelock.FileLock(self._file.with_suffix(".lock")):
            write_json(self._file, change(self.holders()))


def digest(token: str) -> str:
    """A token is long and random, so a fast hash hides it, and a lookup by hash leaks no timing."""
    return hashlib.sha256(token.encode()).hexdigest()
