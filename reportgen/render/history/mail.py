"""The words of the email that carries a history."""

from reportgen.history.record import History
from reportgen.render.charts import style
from reportgen.render.history.summary import Overview
from reportgen.render.statuses import verdict_label
from reportgen.render.summaries.brief import one_line
from reportgen.render.summaries.mail import Letter
from reportgen.render.templating import environment
from reportgen.text.localise import showing
from reportgen.text.messages import gettext as _

_MOST_RELEASES = 8


def letter(history: History, *, attachment: str, sha256: str, signed: bool) -> Letter:
    """A summary and the last few releases, with the latest verdict first in the subject."""
    templates = environment(None)
    with showing(history, history.look.language) as shown:
        context = {
            "history": shown,
            "overview": Overview(shown),
            "recent": list(enumerate(shown.releases, 1))[-_MOST_RELEASES:],
            "key": shown.headline[0],
            "report": shown,  # where the filters look for the metrics' definitions
            "styles": style,
            "attachment": attachment,
            "sha256": sha256,
            "signed": signed,
        }
        plain = templates.overlay(finalize=one_line, cache_size=0)
        # A mail reader decodes "=?...?=" in a header, line breaks and all; a word joiner stops it.
        title = one_line(shown.title).replace("=?", "=\u2060?")
        verdict = verdict_label(shown.latest.verdict)
        return Letter(
            subject=f"[{verdict}] {_('Release history')}{_(': ')}{title}",
            text=plain.get_template("history/mail.txt").render(context) + "\n",
            html=templates.get_template("history/mail.html").render(context),
        )
