import pytest

from render_check.policy import CASES, Evidence, decide

BLACK = {"code": "black", "blank": True, "steady": True}
# One for each case, in the table's order.
EXAMPLES = [
    ("ignore", Evidence("canary", from_renderer=True, proven=True, silenced=True)),
    ("ignore", Evidence("no-context", from_renderer=True, proven=True, repaired=True)),
    ("error", Evidence("freed-under-other", from_renderer=True, proven=True)),
    ("ignore", Evidence("borrowed-context", from_renderer=True)),
    ("warning", Evidence("unstable", from_renderer=True)),
    ("ignore", Evidence(**BLACK, judged_before=True)),
    ("ignore", Evidence(**BLACK, padding=True, over_limit=True, renderer_at_fault=True)),
    ("ignore", Evidence(**BLACK, opening_frame=2, declared_delay=2)),
    ("ignore", Evidence(**BLACK, role="goal")),
    ("ignore", Evidence("stale", nothing_moved_in_view=True)),
    ("error", Evidence("flat", renderer_at_fault=True, ends_episode=True)),
    ("ignore", Evidence("flat", vouched_for=True)),
    ("warning", Evidence(**BLACK, role="unknown", vouched_for=True)),
    ("warning", Evidence(**BLACK, ends_episode=True)),
    ("error", Evidence("white", over_limit=True, drawn_so=True)),
    ("warning", Evidence(**BLACK, opening_frame=1, usual_opening_blanks=2)),
    ("warning", Evidence(**BLACK, drawn_so=True)),
    ("error", Evidence("not-finite", impossible_values=True)),
    ("error", Evidence(**BLACK, opening_frame=1, usual_opening_blanks=1)),
    ("error", Evidence("black", blank=True, blank_run=16, faded=False)),
    ("error", Evidence("noise", strong_noise=True, ends_episode=True)),
    ("ignore", Evidence("noise", explained=True)),
    ("warning", Evidence("noise", strong_noise=True, opening_frame=3)),
]


@pytest.mark.parametrize("number", range(len(CASES)))
def test_each_case_is_reached_and_gives_its_outcome(number):
    outcome, evidence = EXAMPLES[number]
    assert next(case for case in CASES if case.applies(evidence)) is CASES[number]
    assert decide(evidence) == outcome
