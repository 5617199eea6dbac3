"""Serve the app on loopback."""

import errno
import gc
import secrets
import signal
import sys
import threading
import webbrowser
from concurrent.futures import Executor
from pathlib import Path

from neurolocus.app.data_folders import confine_to
from neurolocus.app.opening import is_set_up, method_of, open_demo, open_path
from neurolocus.app.state import Opened, Workspace
from neurolocus.app.tabs import Tabs
from neurolocus.assets import ASSETS
from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.fit import sample_joint

HOST = "127.0.0.1"


def _warm_up(opened: Opened) -> None:
    """Load or compile the sampler while the rest starts."""
    next(sample_joint(opened.data, opened.settings.replace(w=None, w_by_snp=None, w_beta=None)))


def serve(
    path: Path | None, port: int, browser: bool, executor: Executor, data: list[Path] | None
) -> None:
    if not 0 <= port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    if absent := [named for named in (path, *(data or ())) if named and not named.exists()]:
        raise InputError(f"{absent[0]} does not exist. Check the path.")
    own = [path if path.is_dir() else path.parent] if path else []
    confine_to([*own, *(data or (Path.cwd(), Path.home()))])
    method = method_of(path) if path else "joint"
    ready = path and method == "joint" and is_set_up(path)
    opened = open_path(path) if path and ready else open_demo()
    threading.Thread(target=_warm_up, args=(opened,), daemon=True).start()

    import panel as pn
    from bokeh.settings import settings
    from panel.io.server import get_server
    from tornado.web import StaticFileHandler

    from neurolocus.app.access import LaunchHandler, TokenAuth
    from neurolocus.app.components import MOST_UPLOAD_BYTES
    from neurolocus.app.shell import Shell

    def launched() -> Workspace:
        workspace = Workspace(opened)
        if path and not ready:
            workspace.request(method, path.resolve())
        return workspace

    def session() -> pn.Template:
        return Shell(tabs, executor).template

    tabs = Tabs(launched)
    settings.perform_document_validation = False
    auth = TokenAuth()
    try:
        server = get_server(
            session, port=port, address=HOST, title="NeuroLocus", location=False,
            auth_provider=auth, sign_sessions=True, secret_key=secrets.token_bytes(32),
            check_unused_sessions_milliseconds=2000, unused_session_lifetime_milliseconds=15_000,
            websocket_max_message_size=2 * MOST_UPLOAD_BYTES,
            extra_patterns=[
                ("/launch", LaunchHandler, {"auth": auth}),
                ("/styles/(.*)", StaticFileHandler, {"path": str(ASSETS / "styles")}),
            ],
        )  # fmt: skip
    except (OSError, SystemExit) as error:
        if getattr(error, "errno", errno.EADDRINUSE) != errno.EADDRINUSE:
            raise
        raise InputError(f"Port {port} is in use. Choose another, or leave out --port.") from None
    address = f"http://{HOST}:{server.port}"
    server._tornado.websocket_origins.add(f"{HOST}:{server.port}")
    server.start()
    # What start-up made lives to the end. What tabs make must be collected.
    gc.freeze()
    gc.set_threshold(10_000)
    print(f"{address}/?token={auth.token}", flush=True)
    if browser:
        url = f"{address}/launch?code={auth.launch_code}"
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    # Ending in order deletes the uploads, which hold patients' data.
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), lambda *_: sys.exit(0))
    server.io_loop.start()
