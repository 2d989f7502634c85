"""A model that runs under another version of scikit-learn than saved it."""

from dataclasses import dataclass
from importlib import metadata

from reportgen.models.environments.evidence import sklearn_version
from reportgen.models.environments.libraries import OLDEST_SKLEARN, minor
from reportgen.models.files import summarise
from reportgen.text.messages import msg


@dataclass(frozen=True)
class Mismatch:
    """A model run by another minor version of scikit-learn than saved it.

    `reason` is the sentence on why it has no environment of its own, if one was tried.
    """

    saved: str
    running: str
    reason: str | None = None

    @property
    def sentence(self) -> str:
        """The mismatch, for the report."""
        found = msg("model.version_mismatch", saved=self.saved, running=self.running)
        return msg("text.sentences", sentences=[found, self.reason]) if self.reason else found

    def explain(self, error: BaseException) -> str:
        """The cause and the remedy, worded to follow the name of the file."""
        cause = (
            f"was saved with scikit-learn {self.saved} and does not work with {self.running} "
            f"({summarise(error)})."
        )
        if minor(self.saved) < OLDEST_SKLEARN:
            return (
                f"{cause} reportgen runs 0.22 and later: train the model again, or save its "
                "predictions to a file and use `reportgen score`."
            )
        if self.reason:
            return (
                f"{cause} {self.reason} Put that right, or give the Python of an environment "
                "that has them:\n  --python .venv/bin/python"
            )
        return f"{cause} Leave out --python, and reportgen builds an environment that matches."


def find_mismatch(
    data: bytes, reason: str | None = None, running: str | None = None
) -> Mismatch | None:
    """Read the version from a saved model's bytes, as the model itself may not load.

    `running` is the version of scikit-learn that runs the model, if not this process's.
    """
    saved = sklearn_version(data)
    if saved is None:
        return None
    running = running or metadata.version("scikit-learn")
    return None if minor(saved) == minor(running) else Mismatch(saved, running, reason)
