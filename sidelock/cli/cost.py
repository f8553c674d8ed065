from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelock.cli.text import table
from sidelock.harness.folder import read_record
from sidelock.harness.records import Json

if TYPE_CHECKING:
    from sidelock import Costs

_FORMS = {"measured": "{}*", "modelled": "{}", "published": "[{}]"}


def cost(result: "Costs") -> list[str]:
    """Compare what the schemes and ciphers cost, beside the published figures."""
    parts = read_record(Path(result.run))["details"]["parts"]
    sheets = [_text(part, sheet) for part in parts for sheet in part["sheets"] if sheet["leads"]]
    key = "Figures are modelled, or measured (*), or [published]. The report has every table."
    return ["\n\n".join([*sheets, result.reason or key])]


def _cell(parts: list[Any]) -> str:
    from sidelock.api.cost import shown

    return " ".join(
        p if isinstance(p, str) else _FORMS[p["basis"]].format(shown(p["value"])) for p in parts
    )


def _text(part: Json, sheet: Json) -> str:
    rows = [list(map(_cell, row)) for row in sheet["rows"]]
    return f"{part['title']}. {sheet['title']}\n{table(sheet['header'], rows)}"
