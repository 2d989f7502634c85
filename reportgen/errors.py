"""The failures that users are told about in plain words, each with its exit status."""


class ReportgenError(Exception):
    """A failure that is not the fault of the input, such as a refused delivery."""

    exit_status = 3


class InputError(ReportgenError):
    """Bad input or usage. The message names the file, the place and the remedy."""

    exit_status = 2


def missing_extra(need: str, extra: str) -> InputError:
    """The error for an optional library that is not installed."""
    return InputError(
        f"{need} needs the '{extra}' extra. In reportgen's source folder, run:\n"
        f'  pip install ".[{extra}]"\n'
        'or, if you installed it as a tool:\n  uv tool install --reinstall ".[all]"'
    )
