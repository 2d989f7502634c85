"""What a model said about some rows, beside the truth: the input of every metric."""

from dataclasses import dataclass, replace

import numpy as np

from reportgen.record.base import Task


@dataclass(frozen=True, eq=False)
class Predictions:
    """Arrays with one row per case. Classes are integer codes into `classes`.

    | task                       | truth, predicted | scores                       |
    |----------------------------|------------------|------------------------------|
    | binary                     | (n,), 1 positive | (n,), for the positive class |
    | multiclass                 | (n,)             | (n, classes the model knows) |
    | multilabel                 | (n, labels), 0/1 | (n, labels)                  |
    | multioutput_classification | (n, outputs)     | none                         |
    | regression                 | (n,) floats      | none                         |
    | multioutput_regression     | (n, outputs)     | none                         |

    The last `unknown_classes` of `classes` are labels that the model does not know. Their rows
    are wrong whatever it predicts, in a binary task too, where their codes are 2 and up.
    `predicted` is None for bare scores with no threshold. `class_values` and `output_values`
    hold the labels as the model spells them. `groups` holds codes from 0. With `counted`, each
    weight is a number of identical cases.
    """

    task: Task
    truth: np.ndarray
    predicted: np.ndarray | None
    scores: np.ndarray | None = None
    probabilities: bool = False
    classes: tuple[str, ...] = ()
    class_values: tuple[object, ...] = ()
    unknown_classes: int = 0
    outputs: tuple[str, ...] = ()
    output_classes: tuple[tuple[str, ...], ...] = ()
    output_values: tuple[tuple[object, ...], ...] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    counted: bool = False

    def __len__(self) -> int:
        return len(self.truth)

    def labels(self) -> np.ndarray:
        """Each class as the model spells it."""
        return _as_array(self.class_values or self.classes)

    def output_labels(self) -> list[np.ndarray]:
        return [_as_array(values) for values in self.output_values or self.output_classes]

    def take(self, rows: np.ndarray | slice) -> "Predictions":
        """The same predictions for some of the rows."""

        def part(array: np.ndarray | None) -> np.ndarray | None:
            return None if array is None else array[rows]

        return replace(
            self,
            truth=self.truth[rows],
            predicted=part(self.predicted),
            scores=part(self.scores),
            weights=part(self.weights),
            groups=part(self.groups),
        )


def _as_array(labels: tuple[object, ...]) -> np.ndarray:
    """Numbers stay numbers beside a stray word."""
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, object if mixed else None)
