import pytest

from tests.end_to_end.ministack.emulator import StackUnderRoles, ministack, reset
from tests.support.rights import ungranted


@pytest.fixture(scope="session")
def _running_emulator(tmp_path_factory):
    with ministack(tmp_path_factory.mktemp("ministack")) as url:
        yield url


@pytest.fixture
def emulator(_running_emulator):
    """The URL of an empty MiniStack."""
    reset(_running_emulator)
    return _running_emulator


@pytest.fixture
def stack(emulator):
    with StackUnderRoles(emulator, EgressBuckets="partner", Shards=2) as opened:
        yield opened
    assert not opened.denied
    assert not ungranted(opened.template, opened.calls)  # plugins' calls never reach the emulator
