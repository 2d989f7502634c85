from reportgen.tasks.registry import TaskKind, built_in_keys, built_in_metrics, kind_of  # noqa: F401
