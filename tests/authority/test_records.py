"""A step looks up only what may have changed, and its record holds only what did, and that once."""

from authority.explored import explored
from onceward.kernel.authority import steps
from onceward.kernel.authority.state import CLEAN, NULL


def changes():
    return [(it.before, it.step.change) for it in explored().taken if it.step.change]


def test_a_step_does_not_look_up_what_it_knows():
    for before, attempt, _ in explored().taken:
        effect_ids, permit_id = steps.look_ups(attempt, before)
        may_be_spent = not attempt.fence and attempt.permit.expected_revision != before.head.revision
        assert may_be_spent or not permit_id
        assert attempt.position != before.position or not effect_ids


def test_a_record_does_not_repeat_what_has_not_changed():
    for before, change in changes():
        assert change.used != before.used
        assert change.ended is None or change.ended != before.ended
        assert change.entries or change.held is None
        assert all(it != before.ledgers.get(name, CLEAN) for name, it in change.ledgers.items())


def test_a_result_is_stored_once_and_without_its_payload():
    reports = [it for _, change in changes() for it in change.reports]
    assert {(it.error, it.value == NULL) for it in reports} == {(None, True)}
    completed = [it for _, change in changes() for it in change.entries.values() if it.status == "completed"]
    # Only a value that could not be stored leaves an error.
    assert {(it.payload == NULL, it.stored, it.error is None) for it in completed} == {
        (True, True, True),
        (True, False, False),
    }
