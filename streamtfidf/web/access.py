"""Who may ask: where the server listens, which Host headers it answers, and the token."""

import hashlib
import hmac
import ipaddress
import re
import socket

from streamtfidf.errors import SettingError, SetupError
from streamtfidf.settings import Settings

HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


def listen(settings: Settings) -> socket.socket:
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
    return listener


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


def authorized(header: str, settings: Settings) -> bool:
    if not settings.token:
        return True
    scheme, _, given = header.partition(" ")
    # Digests are of one length, so the time taken says nothing of the token's.
    ours, theirs = (hashlib.sha256(token.encode()).digest() for token in (settings.token, given.strip()))
    return hmac.compare_digest(ours, theirs) and scheme.lower() == "bearer"


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
