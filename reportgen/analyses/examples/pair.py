"""The two classes that the user picked for the gallery."""

from collections.abc import Mapping, Sequence

from reportgen.errors import InputError
from reportgen.scoring.labels.labels import meaning
from reportgen.scoring.run import Scoring

_MOST_LISTED = 12


def chosen_pair(asked: Sequence[str], scoring: Scoring) -> tuple[int, ...]:
    """The places among the classes of those that --pair names, by label or by display name."""
    if not asked:
        return ()
    classes = scoring.scored["test"].candidate.classes
    if not classes:
        raise InputError("--pair needs one target with classes, which this task lacks: drop it.")
    display = dict(scoring.scheme.classes[0].names)
    first, second = (_place(name, classes, display) for name in asked)
    if first == second:
        raise InputError(f"--pair names class '{classes[first]}' twice. Give two different ones.")
    return first, second


def _place(name: str, classes: Sequence[str], display: Mapping[str, str]) -> int:
    labels = {shown: label for label, shown in display.items()}
    spellings = ([labels.get(each, each) for each in classes], list(classes))
    for fold in (str, meaning):
        for spelt in spellings:
            places = [at for at, each in enumerate(spelt) if fold(each) == fold(name)]
            if len(places) == 1:
                return places[0]
    known = ", ".join(classes[:_MOST_LISTED]) + ", …" * (len(classes) > _MOST_LISTED)
    raise InputError(f"--pair names '{name}', which is not a class. Pick two of: {known}.")
