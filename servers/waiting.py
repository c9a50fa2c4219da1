"""Finding a port, and waiting for something to happen on it."""

import random
import socket
import time

_handed_out = set()


def wait_until(condition, timeout=30.0, what=None, interval=0.02):
    """The first true result of `condition()`. Raises TimeoutError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or condition}")
        time.sleep(interval)
    return result


def free_port():
    """A loopback port below the ephemeral range, so no outgoing connection takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _handed_out:
            _handed_out.add(port)
            return port
