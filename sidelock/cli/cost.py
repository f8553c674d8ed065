from typing import TYPE_CHECKING

from sidelock.cli.text import table

if TYPE_CHECKING:
    from sidelock import Costs

_FORMS = {"measured": "{}*", "modelled": "{}", "published": "[{}]"}


def cost(result: "Costs") -> list[str]:
    """Compare what the schemes and ciphers cost, beside the published figures."""
    from sidelock.api.cost import Figure, sections_of, shown

    def text(part: Figure | str) -> str:
        return part if isinstance(part, str) else _FORMS[part["basis"]].format(shown(part["value"]))

    tables = []
    for section in sections_of(result):
        for sheet in (sheet for sheet in section.sheets if sheet.leads):
            rows = [[" ".join(map(text, cell)) for cell in row] for row in sheet.rows]
            tables.append(f"{section.title}. {sheet.title}\n{table(sheet.header, rows)}")
    key = "Figures are modelled, or measured (*), or [published]. The report has every table."
    return ["\n\n".join([*tables, result.reason or key])]
