"""`results.json`: a list of records, each stamped with the code and settings that made it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from fleetlearn.data.files import read_json, reading, write_json
from fleetlearn.data.installation import source_digest
from fleetlearn.experiment.plan import library_versions

Record = dict[str, Any]


def stamp_of(settings: Any) -> str:
    """Return a digest that changes with these settings, our source, or a library's version."""
    content = json.dumps([settings, library_versions(), source_digest()], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:12]


class Results:
    """One record for each task, method, variant and seed. A new one replaces a stale one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reading(path):
            stored = read_json(path) if path.exists() else []
            self._records = {_place(record): record for record in stored}

    def find(self, stamp: str) -> Record | None:
        return next((r for r in self._records.values() if r.get("stamp") == stamp), None)

    def add(self, record: Record) -> None:
        self._records[_place(record)] = record
        write_json(self._path, list(self._records.values()))


def _place(record: Record) -> tuple[Any, ...]:
    return record["task"], record["method"], record.get("variant"), record["seed"]
