"""Writing a page from one of the templates, so that whatever a test printed stays text."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from cts_runner.reports import wording
from devboard.storage import replacing

if TYPE_CHECKING:
    import jinja2

# A longer word does not fit on a phone's screen.
_LONG_WORD = 28
# Where a long name can be broken without cutting one of its words in two.
_JOINTS = re.compile(r"(?<=[_/.,:=(>])(?=\w)")
_HUMPS = re.compile("(?<=[a-z])(?=[A-Z])")


def render(template: str, path: Path, **values: object) -> None:
    """Replace a file with a template's page."""
    with replacing(path) as file:
        for piece in _pages().get_template(template).generate(values):
            file.write(piece.encode())


def compile_templates() -> None:
    """Compile the templates of a run's page ahead of their use, such as while tests run."""
    for name in ("run.html", "base.html", "parts.html", "tests.js", "style.css"):
        _pages().get_template(name)


@functools.cache
def _pages() -> "jinja2.Environment":
    import jinja2  # It is slow to import, and a run of tests does that while it waits for them.

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("cts_runner.reports"),
        autoescape=True,
        finalize=_finalized,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "wrap": _wrappable,
        "number": "{:,}".format,
        "counted": wording.counted,
        "sentence": wording.as_sentence,
    }
    pages.globals["wording"] = wording
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return pages


def _finalized(value: object) -> object:
    return value if isinstance(value, Markup) else wording.public(value)


def _wrappable(text: object, longest: int = _LONG_WORD) -> Markup:
    """Return text as HTML in which a name breaks only if no line can hold it, and at a joint."""

    def whole(word: str) -> str:
        if len(word) <= longest and "-" not in word:
            return word
        pieces = (
            piece
            for part in _JOINTS.split(word)
            for piece in (_HUMPS.split(part) if len(part) > _LONG_WORD else [part])
        )
        shown = Markup("<wbr>").join(pieces) if len(word) > longest else word
        return Markup('<span class="name">{}</span>').format(shown)

    return Markup(" ").join(map(whole, wording.public(text).split(" ")))
