import pytest

from domain.errors import Refused
from domain.rules.acknowledge import acknowledge
from domain.rules.resume import ResumeMetadata, resume
from tests.support.rules import (
    LATER,
    NOW,
    at_the_sinks,
    configured,
    flow_of,
    story,
)


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("RUNNING", "IN_FLIGHT send:RETRIED send:QUEUED"),
        ("PAUSED", "PAUSED send:RETRIED send:PAUSED"),
        ("STOPPED", "PAUSED send:RETRIED send:PAUSED"),
        (None, "ERROR send:RETRIED send:ERROR"),
    ],
)
def test_only_the_failed_action_is_tried_again(state, expected):
    file = at_the_sinks(configured(), a="down", b="sent")
    resume(file, [], configured(a=state), LATER)
    assert (story(file, "a"), story(file, "b")) == (expected, "COMPLETE send:COMPLETE")
    assert flow_of(file, "a").actions[-1].attempt == 2


@pytest.mark.parametrize(
    ("edit", "colours"),
    [
        ({"metadata": {"colour": "blue"}}, ["blue", "blue"]),
        ({"flow": "b", "metadata": {"colour": "blue"}}, ["red", "blue"]),
        ({"action": "other", "metadata": {"colour": "blue"}}, ["red", "red"]),
        ({"flow": "a", "delete_metadata_keys": ["colour"]}, [None, "red"]),
    ],
)
def test_an_edit_reaches_the_errors_that_it_names(edit, colours):
    file = at_the_sinks(configured(), a="down", b="down")
    resume(file, [ResumeMetadata(**edit)], configured(), LATER)
    assert [file.metadata(flow_of(file, sink)).get("colour") for sink in "ab"] == colours


def test_a_file_that_found_no_subscriber_is_published_again():
    file = at_the_sinks(configured(a=None, b=None))
    resume(file, [], configured(b=None), LATER)
    assert story(file, "a") == "IN_FLIGHT send:QUEUED"


def test_an_acknowledgement_does_not_outlast_a_resume():
    file = at_the_sinks(configured(), a="down", b="sent")
    acknowledge(file, "seen", NOW)
    resume(file, [], configured(), LATER)
    assert flow_of(file, "a").error_acknowledged is None


@pytest.mark.parametrize(
    ("result", "deleted", "why"), [("sent", None, "had no errors"), ("down", NOW, "was deleted")]
)
def test_refusals(result, deleted, why):
    file = at_the_sinks(configured(), a=result)
    file.content_deleted = deleted
    with pytest.raises(Refused, match=why):
        resume(file, [], configured(), LATER)
