"""The visible part of a signature, typeset as the report is so that any script prints."""

from html import escape

from reportgen.delivery.signing.approval import HEIGHT, WIDTH
from reportgen.errors import InputError, ReportgenError
from reportgen.render import fonts
from reportgen.render.charts import style
from reportgen.render.pdf import NoPangoError, lay_out, unprintable
from reportgen.render.system import install_line
from reportgen.text.messages import gettext as _

_SIZES = (8, 7, 6, 5)
_COMMENT_SHOWN = 120  # characters
_CSS = f"""
@page {{ size: {WIDTH}pt {HEIGHT}pt; margin: 0; padding: 5pt 7pt 3pt;
        background: white; border: 1pt solid {style.BLUE} }}
body {{ margin: 0; font-family: "{fonts.FAMILY}", sans-serif; line-height: 1.3;
       color: {style.INK}; overflow-wrap: anywhere }}
b {{ font-size: 1.2em; font-weight: 600 }}
.aside {{ color: {style.MUTED} }}
"""


def stamp(name: str, role: str, time: str, comment: str = "") -> bytes:
    """A one-page PDF the size of an approval box, with its fonts embedded."""
    if len(comment) > _COMMENT_SHOWN:
        comment = _("{start}… (continued in the signature)", start=comment[:_COMMENT_SHOWN])
    signed_by = _("Digitally signed by")
    lines = (
        f'<div class="aside">{signed_by}</div><div><b>{escape(name)}</b></div>'
        f'<div>{escape(role)}</div><div class="aside">{time}</div>'
        f"<div>{escape(comment)}</div>"
    )
    css = fonts.faces() + _CSS
    layouts = (lay_out(f'<body style="font-size:{size}pt">{lines}', css) for size in _SIZES)
    try:
        with unprintable() as characters:
            fitting = next((layout for layout in layouts if len(layout.pages) == 1), None)
            if fitting is None:
                raise InputError(
                    "The signature does not fit an approval box. Shorten --role or --comment."
                )
            picture: bytes = fitting.write_pdf()
    except NoPangoError:
        raise ReportgenError(
            f"Drawing a signature needs the Pango library. Install it with:\n"
            f"  {install_line('pango')}"
        ) from None
    if characters:
        raise InputError("\n".join(["The report was not signed.", *fonts.missing(characters)]))
    return picture
