"""What a project's index, JUnit and SARIF say of each check."""

from typing import Literal, TypedDict


class CheckRow(TypedDict):
    name: str
    command: str
    line: int
    expect: str | None
    status: str
    outcome: Literal["error", "failed", "undecided", "passed"]
    detail: str
    warnings: list[str]
    seconds: float
    report: str | None


def finding_of(check: CheckRow) -> str:
    detail = f" ({check['detail']})" if check["detail"] else ""
    return f"Expected {check['expect'] or 'exit status 0'}; found {check['status']}{detail}"
