import reportgen


def test_rare_labels_that_may_identify_someone_are_not_quoted():
    said = ["a", "b"] * 150
    report = reportgen.score(["jo@example.com"] * 2 + said[2:], said)
    assert set(report.classes) == {"a", "b", "(other)"}


def test_the_rare_event_of_two_classes_keeps_its_name():
    report = reportgen.score(["fraud"] * 2 + ["sale"] * 298, ["sale"] * 300, positive="fraud")
    assert set(report.classes) == {"fraud", "sale"}
