"""Only whoever launched the app may open it: other users of the machine can reach loopback."""

import secrets
from typing import Any

from bokeh.server.auth_provider import AuthProvider
from tornado.web import HTTPError, RequestHandler
from tornado.websocket import WebSocketHandler

LOOPBACK = ("127.0.0.1", "localhost")
REFUSAL = "Open the address that neurolocus printed, with its token"


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


class TokenAuth(AuthProvider):
    """There is no cookie, which the browser would also send to other ports of this host."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        # A browser's command line is visible to every user, so it gets a code that works once.
        self.launch_code: str | None = secrets.token_urlsafe(24)
        super().__init__()

    def _user(self, handler: RequestHandler) -> str:
        request = handler.request
        ours = f"{request.protocol}://{request.host}"
        if request.host_name not in LOOPBACK or request.headers.get("Origin", ours) != ours:
            raise HTTPError(403, reason=REFUSAL)
        # A socket proves itself with the signed session that only an admitted page is given.
        if isinstance(handler, WebSocketHandler) or _same(
            handler.get_argument("token", ""), self.token
        ):
            return "owner"
        raise HTTPError(403, reason=REFUSAL)

    @property
    def get_user(self) -> Any:
        return lambda handler: self._user(handler)

    @property
    def login_url(self) -> str:
        return "/launch"


class LaunchHandler(RequestHandler):
    def initialize(self, auth: TokenAuth) -> None:
        self.auth = auth

    def get(self) -> None:
        if not (
            self.auth.launch_code and _same(self.get_argument("code", ""), self.auth.launch_code)
        ):
            raise HTTPError(403, reason=REFUSAL)
        self.auth.launch_code = None
        self.redirect(f"/?token={self.auth.token}")
