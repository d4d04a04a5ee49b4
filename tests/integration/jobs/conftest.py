from datetime import timedelta

import pytest

from tests.integration.jobs.outage import Outage


@pytest.fixture
def outage(stack, listener, monkeypatch):
    # Or the wait for the index would move the clock by which these tests pace their jobs.
    monkeypatch.setattr("infra.search.marks.GRACE", timedelta())
    monkeypatch.setenv("SHARDS", "2")
    stack.cold_start()
    return Outage(stack, listener)


@pytest.fixture
def no_index(stack):
    """For a test that names its files by did: it needs none, and is quicker without."""
    stack.streams.clear()
