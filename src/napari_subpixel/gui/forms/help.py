"""Tooltips, from the one definition of the options."""

from functools import cache
from html import escape

from docstring_parser import Style, parse

from ...pipeline.options import Options


def tooltip(text: str) -> str:
    """Text as a tooltip. Qt wraps only rich text."""
    return f"<p>{escape(' '.join(text.split()), quote=False)}</p>"


def option_tooltip(name: str) -> str:
    """What `Options` says of an option."""
    return tooltip(_descriptions()[name])


@cache
def _descriptions() -> dict[str, str]:
    parameters = parse(Options.__doc__ or "", Style.NUMPYDOC).params
    return {parameter.arg_name: parameter.description or "" for parameter in parameters}
