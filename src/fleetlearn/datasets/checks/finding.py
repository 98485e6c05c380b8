"""One thing about some data that will hurt."""

from typing import Any

Finding = dict[str, Any]


def finding(kind: str, message: str, **details: Any) -> Finding:
    return {"kind": kind, "message": message, **details}
