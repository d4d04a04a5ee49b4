import socket
from threading import Thread

import pytest

from tests.support.actions import Bench


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def raw():
    """Opens a server that hands its one connection to a function. Gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def start(handle):
            def serve():
                try:
                    connection, _ = server.accept()
                except OSError:  # the test ended without connecting
                    return
                with connection:
                    handle(connection)

            Thread(target=serve, daemon=True).start()
            return server.getsockname()[1]

        yield start
