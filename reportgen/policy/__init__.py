"""Rules in, verdict out."""

from reportgen.policy.judging import judge
from reportgen.policy.rules import Policy, load_policy

__all__ = ["Policy", "judge", "load_policy"]
