"""What a baseline holds. Only an audit that reads one pays for importing pydantic."""

from typing import Literal

import pydantic


class KnownFinding(pydantic.BaseModel):
    fingerprint: str
    depends_on: Literal["randomness", "data", "key"]
    wires: list[str]
    extent: dict[str, int]


class BaselineFile(pydantic.BaseModel):
    format: Literal["sidelock-audit-baseline"]
    format_version: Literal[1]
    findings: list[KnownFinding]
