import pytest

from streamtfidf.settings import Settings
from streamtfidf.worker.warmup import warm_up
from tests.worker.driving import Running


@pytest.fixture(scope="session")
def compiled():
    warm_up(Settings(), lambda: None)


@pytest.fixture
def start(compiled):
    """Starts a worker on a thread, and stops it after the test."""
    started = []
    yield lambda *arguments: started.append(Running(*arguments)) or started[-1]
    for running in started:
        running.stop()
