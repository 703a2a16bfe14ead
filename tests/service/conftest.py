from contextlib import ExitStack

import pytest

from .harness import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with no options, for tests that keep to streams of their own."""
    shared = Server(tmp_path_factory.mktemp("server")).start()
    yield shared
    shared.kill()


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    shared = Server(tmp_path_factory.mktemp("guarded"), token="open-sesame").start()
    yield shared
    shared.kill()


@pytest.fixture
def serve(tmp_path):
    """Starts a server for this test alone."""
    with ExitStack() as started:

        def start(*options, **keywords):
            own = Server(tmp_path, *options, **keywords).start()
            started.callback(own.kill)
            return own

        yield start


@pytest.fixture
def name(request):
    """A stream name that no other test uses."""
    return f"{request.node.originalname}/{abs(hash(request.node.nodeid))}"
