"""A running program, as a local process or in a container. Both write their output to a log file."""

import os
import shlex
import signal
import subprocess


class Process:
    def __init__(self, command, log, **options):
        # In its own process group, so that Ctrl-C reaches the owner, which stops things in order.
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                process_group=0,
                **options,
            )
        self.pid = self._process.pid
        # The pipe closes however the owner ends, SIGKILL included.
        self._guard = subprocess.Popen(
            ["sh", "-c", f"read line; kill -9 {self.pid}"], stdin=subprocess.PIPE, process_group=0
        )

    @property
    def status(self):
        """None while it runs."""
        return self._process.poll()

    def alive(self):
        return self.status is None

    def signal(self, number):
        self._process.send_signal(number)

    def remove(self):
        self._guard.kill()
        self._guard.communicate()
        self._process.kill()
        self._process.wait()


class Container:
    """Sees the log's folder at the same path, and publishes each port under its own number on loopback."""

    pid = None

    def __init__(self, command, log, image, ports):
        from testcontainers.core.container import DockerContainer

        folder = str(log.parent)
        self._container = DockerContainer(
            image,
            volumes=[(folder, folder, "rw")],
            entrypoint=["sh", "-c", f"exec {shlex.join(command)} >>{shlex.quote(str(log))} 2>&1"],
            user=f"{os.getuid()}:{os.getgid()}",
            working_dir=folder,
        )
        # `with_bind_ports` cannot name an address, and would publish on every interface.
        self._container.ports = {f"{port}/tcp": ("127.0.0.1", port) for port in ports}
        self._container.start()

    def alive(self):
        container = self._container.get_wrapped_container()
        container.reload()
        return container.status not in ("exited", "dead")

    def signal(self, number):
        if self.alive():
            self._container.get_wrapped_container().kill(signal.Signals(number).name)

    def remove(self):
        self._container.stop()
