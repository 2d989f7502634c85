import hashlib

import pytest

from reportgen.errors import InputError
from reportgen.policy import load_policy
from tests.policy.records import policy, rule

WAIVER = '[[waiver]]\nfinding = "drift"\nreason = "Expected"\nby = "Model validator"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("# only a comment\nforbid = []", "empty"),
        (rule(""), "rule 1: it sets no limit"),
        (rule("min = 0.5") + rule("mni = 0.8"), "rule 2: unknown key 'mni'"),
        (rule("max-drop = 0"), "Did you mean 'max_drop'"),
        (rule('min = 0.8\npart = "yes"'), "unknown key 'part'"),
        ('[[rules]]\nmetric = "recall"\nmin = 0.8', "Did you mean 'rule'"),
        ('[rule]\nmetric = "recall"\nmin = 0.8', "double brackets"),
        ("[[rule]]\nmin = 0.8", "'metric' is missing"),
        ('forbid = ["target_leakage"]', "Did you mean 'target-leakage'"),
        ('forbid = "drift"', "forbid is a list"),
        (rule('min = 0.8\nforbid = ["drift"]'), "top of the file"),
        (rule('min = "80%"'), "not a number"),
        (rule("min = true"), "not a number"),
        (rule("min = nan"), "not a number"),
        (rule("max = inf"), "not a number"),
        (rule("min = 0,8"), "line 3"),
        (rule("min = 0.9\nmax = 0.8"), "is above max"),
        (rule('min = 0.8\non = "mean"'), "'interval' or 'value'"),
        (rule('min = 0.8\nclass = ["a", "b"]'), "rule 1: class"),
        (rule('max_gap = 0.1\nslice = "region"'), "rule of its own"),
        (rule('min = 0.8\nwaiver = { reason = "Agreed" }'), "'by' is missing"),
        (rule('min = 0.8\nwaiver = { reason = " ", by = "Risk" }'), "'reason' is missing or empty"),
        (rule("min = 0.8\nwaiver = true"), "write a waiver as"),
        (rule("min = 0.8") + WAIVER, "waived but not forbidden"),
        ('forbid = ["drift"]\n' + WAIVER * 2, "waived twice"),
        (rule("min = 0.8").encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_policy_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        policy(text)
    assert "policy.toml" in str(refusal.value)


def test_a_missing_policy_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read the policy"):
        load_policy(tmp_path / "absent.toml")


def test_a_policy_saved_on_windows_reads_the_same():
    text = rule('min = 1\nslice = "region"') * 2
    saved = text.replace("\n", "\r\n").encode("utf-8-sig")
    loaded = policy(saved)
    assert loaded.rules == policy(text).rules
    assert (loaded.name, loaded.slice_columns) == ("policy.toml", ("region",))
    assert loaded.sha256 == hashlib.sha256(saved).hexdigest()
