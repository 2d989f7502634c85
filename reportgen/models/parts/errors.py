"""The refusal of a model that needs a part which was not named."""

import shlex
from collections.abc import Sequence

from reportgen.errors import InputError


class MissingOptionsError(InputError):
    """A refusal that the same command, with `arguments` added, would get past.

    `otherwise` says what to do if they are not what the model needs.
    """

    def __init__(self, cause: str, arguments: Sequence[str] = (), otherwise: str = "") -> None:
        self.cause, self.arguments, self.otherwise = cause, tuple(arguments), otherwise
        super().__init__(self._message("Add:", self.arguments))

    def with_command(self, command: Sequence[str]) -> str:
        """The message, holding the whole command to run in place of `command`."""
        return self._message("Run:", [*command, *self.arguments])

    def _message(self, verb: str, words: Sequence[str]) -> str:
        return f"{self.cause} {verb}\n  {shlex.join(words)}\n{self.otherwise}".rstrip()
