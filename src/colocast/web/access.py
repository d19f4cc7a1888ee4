"""Who may use the server: this computer alone, or whoever has the access token."""

import hashlib
import hmac
import ipaddress
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.types import Scope

from colocast.errors import InputError
from colocast.web.limits import Refusal

TOKEN_VARIABLE = "COLOCAST_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,512}")
_HOST = re.compile(r"(?:\[([0-9a-f:]+)\]|([a-z0-9.-]+))(?::\d{1,5})?")


def is_loopback(host: str) -> bool:
    """No name but `localhost` is trusted, since any other can be pointed elsewhere."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)

    @classmethod
    def for_address(cls, host: str, token: str | None) -> Access:
        """The rule for a server that is to listen on `host`."""
        if not token and not is_loopback(host):
            raise InputError(
                f"Other computers could reach '{host}', so it needs an access token. Put a random "
                f"one in the environment variable {TOKEN_VARIABLE}, or leave out --host."
            )
        if token and not _TOKEN.fullmatch(token):
            raise InputError(
                f"{TOKEN_VARIABLE} must be 16 to 512 ASCII characters, without spaces. To make "
                'one: python -c "import secrets; print(secrets.token_urlsafe())"'
            )
        return cls(token or None)

    def check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if self.token is None:
            _check_local(scope, headers)
        elif not (_is_public(scope) or _carries(headers, self.token)):
            raise Refusal(
                401, "This server needs its access token.", {"WWW-Authenticate": "Bearer"}
            )


def _is_public(scope: Scope) -> bool:
    """The empty page, which has to load before it can ask for the token."""
    path, root_path = scope["path"], scope.get("root_path", "")
    # As the router does, for an application that is mounted under a sub-path.
    if path.startswith(f"{root_path}/"):
        path = path.removeprefix(root_path)
    is_public_path = path in ("/", "/health") or path.startswith("/static/")
    return scope["method"] in ("GET", "HEAD") and is_public_path


def _carries(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    # Digests are of one length, so the time taken does not show the token's.
    digests = [hashlib.sha256(text.encode()).digest() for text in (given, token)]
    return hmac.compare_digest(*digests) and scheme.lower() == "bearer"


def _check_local(scope: Scope, headers: Headers) -> None:
    """A site open in the same browser can send requests here, or point its own name here."""
    host = headers.get("host", "").lower()
    named = _HOST.fullmatch(host)
    client = (scope.get("client") or [""])[0]
    if not (named and is_loopback(named[1] or named[2]) and is_loopback(client)):
        raise Refusal(403, "Without an access token, this server answers only at localhost.")
    if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        raise Refusal(403, "This server does not answer other sites' pages.")
