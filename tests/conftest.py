import gc
import os

import pytest
from hypothesis import settings

from hookline.local.environment import isolated

# Before anything can make a client: dummy credentials, and an endpoint on loopback where nothing listens.
_environment = isolated("http://127.0.0.1:9")
os.environ.clear()
os.environ.update(_environment)

# The emulated tables hold millions of small objects, which the collector would otherwise walk again and again.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture
def deployed_with():
    """The settings of `world`. A module or a test may replace this fixture."""
    return {}


@pytest.fixture
def world(deployed_with):
    from tests.support.world import World

    with World(**deployed_with) as running:
        yield running
    assert not running.errors, "a handler met an error that the test did not expect"


def pytest_addoption(parser):
    parser.addoption("--full-size", action="store_true", help="run the largest tests with all their events and feeds")


@pytest.fixture
def size(request):
    """Picks a test's size. The usual one crosses the same page and batch limits in a fraction of the time."""
    return lambda usual, full: full if request.config.getoption("--full-size") else usual
