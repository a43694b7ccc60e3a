"""Runs the real gateways on loopback, and the backend behind them."""

import signal
import socket
import socketserver
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from configuration import Ports
from traffic import LOOPBACK, Exchange, Request, connect, send, send_all

LOG = "access.log"
START_TIMEOUT_S = 30
# No case uses this address or host, so waiting for a gateway spends no caller's budget.
READY_ADDRESS, READY_HOST = "127.255.0.1", "ready.invalid"
READY_ROUTER = f"""http:
  routers:
    ready: {{rule: "Host(`{READY_HOST}`)", priority: 100000, service: noop@internal}}
"""


class NotStarted(Exception):
    """The gateway does not take its configuration."""


class Backend(socketserver.StreamRequestHandler):
    """Answers 404 where the path has `missing` in it, and else 200."""

    def handle(self) -> None:
        with suppress(ConnectionError):
            request_line = self.rfile.readline()
            while self.rfile.readline().strip():
                pass
            status = b"404 Not Found" if b"missing" in request_line else b"200 OK"
            self.wfile.write(
                b"HTTP/1.1 " + status + b"\r\nContent-Length: 0\r\nX-Backend: 1\r\nConnection: close\r\n\r\n"
            )


@contextmanager
def backend() -> Iterator[int]:
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Backend) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def reserved_ports(count: int) -> Iterator[list[int]]:
    """Ports that are bound but not listened on: a gateway can bind them too, and the system gives them to nobody."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for reserved in sockets:
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind((LOOPBACK, 0))
        yield [reserved.getsockname()[1] for reserved in sockets]


def listens(port: int) -> bool:
    socket.create_connection((LOOPBACK, port), 5, (READY_ADDRESS, 0)).close()
    return True


def has_routers(port: int) -> bool:
    """Traefik listens before it has read its routers."""
    request = Request(READY_ADDRESS, {}, READY_HOST)
    connection = connect(request, [port])
    status = send(connection, request).status
    connection.close()
    return status not in (0, 404)


@dataclass(frozen=True)
class Gateway:
    name: str
    main_file: str
    options: list[str]  # the last is followed by the main file
    stop_signal: signal.Signals  # on which it first logs the requests in hand
    is_ready: Callable[[int], bool] = listens
    ready_file: str | None = None  # holds READY_ROUTER while the gateway runs

    def wait_until_ready(self, process: subprocess.Popen[bytes], port: int) -> bool:
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while process.poll() is None and time.monotonic() < deadline_s:
            with suppress(ConnectionError):
                if self.is_ready(port):
                    return True
            time.sleep(0.02)
        return False

    @contextmanager
    def running(self, folder: Path, ports: Sequence[int]) -> Iterator[None]:
        with (folder / LOG).open("ab") as log, (folder / "gateway.err").open("wb") as errors:
            process = subprocess.Popen(
                [self.name, *self.options, self.main_file], cwd=folder, stdout=log, stderr=errors
            )
        try:
            if not all(self.wait_until_ready(process, port) for port in ports):
                raise NotStarted((folder / "gateway.err").read_text()[-600:])
            yield
            process.send_signal(self.stop_signal)
            process.wait(START_TIMEOUT_S)
        finally:
            process.kill()
            process.wait()

    def play(self, folder: Path, ports: Ports, requests: Sequence[Request]) -> list[Exchange]:
        """Sends the requests to a fresh gateway, and leaves its log in the folder."""
        log = folder / LOG
        log.write_text("")
        if self.ready_file:
            (folder / self.ready_file).write_text(READY_ROUTER)
        with self.running(folder, ports.listeners[: 1 + max(request.listener for request in requests)]):
            exchanges = send_all(requests, ports.listeners)
        if self.ready_file:
            (folder / self.ready_file).unlink()
        log.write_text("".join(line for line in log.read_text().splitlines(True) if READY_ADDRESS not in line))
        return exchanges


NGINX_OPTIONS = ["-p", ".", "-e", "stderr", "-g", "daemon off; master_process off; pid nginx.pid;", "-c"]
GATEWAYS = {
    "nginx": Gateway("nginx", "nginx.conf", NGINX_OPTIONS, signal.SIGQUIT),
    "haproxy": Gateway("haproxy", "haproxy.cfg", ["-db", "-f"], signal.SIGUSR1),
    "traefik": Gateway("traefik", "traefik.yml", ["--configFile"], signal.SIGTERM, has_routers, "dynamic/ready.yml"),
}
