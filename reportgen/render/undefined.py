"""What a template gets for a name or key that does not exist."""

import jinja2


class TemplateUndefined(jinja2.StrictUndefined):
    """An error, but for one case: a team's own table of signs for `MetricInfo.direction`.

    Such a table may know only "higher", "lower" and "zero". Any other direction has no sign.
    """

    def __str__(self) -> str:  # type: ignore[override]
        table = self._undefined_obj
        is_direction = self._undefined_name in ("target", "none")
        if is_direction and isinstance(table, dict) and "higher" in table:
            return ""
        return self._fail_with_undefined_error()
