"""What `_` and `ngettext` do in a template."""

from jinja2 import pass_eval_context
from jinja2.nodes import EvalContext
from markupsafe import Markup, escape

from reportgen.text.catalogue import current
from reportgen.text.messages import arguments, plural_pattern
from reportgen.text.placeholders import fill, pieces


@pass_eval_context
def gettext(context: EvalContext, english: str, /, **facts: object) -> str:
    return _filled(context, current().find(english) or english, facts)


@pass_eval_context
def ngettext(
    context: EvalContext, singular: str, plural: str, count: float, /, **facts: object
) -> str:
    return _filled(context, plural_pattern(singular, plural, count), facts | {"count": count})


def _filled(context: EvalContext, pattern: str, facts: dict[str, object]) -> str:
    """In HTML, a catalogue's entry is markup. What fills it is text, unless a template made it."""
    if not facts:
        return Markup(pattern) if context.autoescape else pattern
    if not context.autoescape:
        return fill(pattern, arguments(facts))
    return Markup(
        "".join(
            literal + (text if isinstance(facts.get(name), Markup) else str(escape(text)))
            for literal, name, text in pieces(pattern, arguments(facts))
        )
    )
