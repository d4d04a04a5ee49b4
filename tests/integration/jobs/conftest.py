import pytest

from tests.integration.jobs.outage import Outage


@pytest.fixture
def outage(stack, listener, monkeypatch):
    # moto's stream has one partition, so more probes would only cost time.
    monkeypatch.setattr("infra.search.control.PROBES_PER_SHARD", 1)
    monkeypatch.setenv("SHARDS", "2")
    stack.cold_start()
    return Outage(stack, listener)


@pytest.fixture
def no_index(stack):
    """For a test that names its files by did: it needs none, and is quicker without."""
    stack.streams.clear()
