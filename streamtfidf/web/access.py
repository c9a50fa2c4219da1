"""Who may ask: where the server listens, which Host headers it answers, and the tokens."""

import hashlib
import hmac
import ipaddress
import re
import socket
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

from streamtfidf.errors import SettingError, SetupError
from streamtfidf.settings import Settings
from streamtfidf.web.connections import Listener

HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


class Grant(NamedTuple):
    """What a request may see."""

    scope: str | None  # None stands for every scope.


def listen(settings: Settings) -> Listener:
    """Refuses any address but loopback unless there is a token."""
    if not re.fullmatch(r"[!-~]*", settings.token):
        raise SettingError("--token must be printable ASCII with no spaces, as it travels in a header")
    try:
        found = socket.getaddrinfo(settings.host.strip("[]"), settings.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SettingError(f"--host {settings.host!r} is not an address, or a name for one") from None
    family, _, _, _, address = min(found, key=lambda choice: choice[0] != socket.AF_INET)
    if not settings.token and not _is_loopback(str(address[0])):
        raise SettingError(f"--host {settings.host} can be reached from other machines, so it needs --token")
    try:
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SetupError(f"cannot listen on {settings.host} port {settings.port}: {cause}; see --port") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Listener(listener)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def host_allowed(header: str, settings: Settings) -> bool:
    """Without a token, a web page could reach a loopback server by pointing its own name at it."""
    if settings.token:
        return True
    parts = HOST.fullmatch(header.lower())
    name = (parts[1] or parts[2]) if parts else None
    return name is not None and (name in ("localhost", settings.host.lower()) or _is_loopback(name))


def scoped_token(server_token: str, scope: str) -> str:
    """A token that opens one scope. It names the scope, and signs that name with the server's token."""
    name = scope.encode(errors="surrogateescape")
    signature = hmac.digest(server_token.encode(), b"streamtfidf scope " + name, "sha256")
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in (name, signature))


def granted(header: str, settings: Settings) -> Grant | None:
    """What an Authorization header opens, or None if it opens nothing."""
    if not settings.token:
        return Grant(None)
    scheme, _, given = header.partition(" ")
    given = given.strip()
    if scheme.lower() != "bearer":
        return None
    if _same(given, settings.token):
        return Grant(None)
    try:
        scope = urlsafe_b64decode(given.partition(".")[0] + "==").decode()
    except ValueError:
        return None
    return Grant(scope) if scope and _same(given, scoped_token(settings.token, scope)) else None


def _same(token: str, other: str) -> bool:
    """Compares digests, which are of one length, so that the time taken says nothing about either token."""
    return hmac.compare_digest(hashlib.sha256(token.encode()).digest(), hashlib.sha256(other.encode()).digest())


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
