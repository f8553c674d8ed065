"""From the declaration of an option to its place on the command line, and back to its value."""

from collections.abc import Iterator

import click

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.options import Declaration

_OFF = "_off"


def is_repeated(each: Declaration) -> bool:
    return each.shape is not None or each.option.joiner is not None


def spelling(each: Declaration) -> str:
    return each.option.metavar if each.is_argument else each.flags[-1]


def shown_default(each: Declaration) -> str | None:
    """Unless it is only the absence of the option."""
    default = each.default
    if each.is_required or default is None or isinstance(default, bool) or default in ("", ()):
        return None
    values = default if isinstance(default, tuple) else [default]
    return ",".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)


def switch(each: Declaration) -> list[str]:
    """The flags of an option that is on or off. One that may be on unasked has a negative too."""
    return [each.flags[0], *([] if each.default is False else [f"--no-{each.flags[0][2:]}"])]


def parameters(each: Declaration) -> Iterator[click.Parameter]:
    """They have no defaults: what the user leaves out is left to the function."""
    option, metavar = each.option, each.option.metavar
    if each.is_argument:
        metavar += "..." if each.shape else ""
        is_needed = each.is_required and not each.shape
        shown = metavar if is_needed else f"[{metavar}]"
        nargs = -1 if each.shape else 1
        yield click.Argument([each.name], metavar=shown, nargs=nargs, required=is_needed)
        return
    if each.kind is bool:
        yield click.Option(["/".join(switch(each)), each.name], is_flag=True, help=option.help)
        return
    default = shown_default(each)
    note = "  [required]" if each.is_required else f"  [default: {default}]" if default else ""
    is_text = option.parse or option.commas or each.shape is dict
    yield click.Option(
        [*each.flags, each.name],
        type=str if is_text or each.kind not in (int, float) else each.kind,
        multiple=is_repeated(each),
        metavar=metavar,
        help=option.help + note,
    )
    if option.off:
        yield click.Option([option.off, each.name + _OFF], is_flag=True, help="Do without it.")


def given(declared: list[Declaration], context: click.Context) -> dict[str, object]:
    """The value of each option that the user typed."""
    typed = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is click.ParameterSource.COMMANDLINE
    }
    values: dict[str, object] = {}
    for each in declared:
        if each.name + _OFF in typed:
            values[each.name] = False
        elif each.name in typed:
            value = typed[each.name]
            values[each.name] = _several(each, value) if is_repeated(each) else _one(each, value)
        elif each.is_argument and each.shape:
            values[each.name] = ()
    return values


def _several(each: Declaration, texts: tuple[str, ...]) -> object:
    if each.option.commas:
        parts = (part.strip() for text in texts for part in text.replace(";", ",").split(","))
        texts = tuple(filter(None, parts))
    if each.shape is not dict:
        return [_one(each, text) for text in texts]
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise _misspelt(each, text)
        pairs[name.strip()] = _one(each, value.strip())
    return pairs


def _one(each: Declaration, value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return (each.option.parse or (each.kind if each.kind in (int, float) else str))(value)
    except ValueError:
        raise _misspelt(each, value) from None


def _misspelt(each: Declaration, text: str) -> InputError:
    cause = f"takes {each.option.metavar}, not {quoted(text)}"
    return InputError(cause, place=f"`{each.name}`", fix=each.option.help)
