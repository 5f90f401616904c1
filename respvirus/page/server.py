"""Serves the page, to this machine only."""

import os
import socket
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from respvirus.io import InputError

if TYPE_CHECKING:
    from respvirus.page.plan import Plan

LOOPBACK = "127.0.0.1"

# Solara reads these as it is imported.
_SETTINGS = {
    "SOLARA_APP": "respvirus.page.app",
    "SOLARA_MODE": "production",  # which has no version check
    "SOLARA_ASSETS_PROXY": "true",  # scripts and fonts come from the package solara-assets
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_TELEMETRY_SERVER_USER_ID": "none",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_VARIANT": "light",  # the viruses' colours need a light ground
    "SOLARA_THEME_VARIANT_USER_SELECTABLE": "false",
    "SOLARA_THEME_TITLE": "respvirus",
}

first_plan: "Plan"  # what a new tab starts with


def serve(file: str | Path | None, size: int | None, port: int) -> None:
    global first_plan
    with _listen(port) as listener:
        from respvirus.page.plan import Plan
        from respvirus.page.town import Town

        first_plan = Plan.load(file, size)
        # A fault in a user's class, and any compiling, come before the page.
        Town.of(first_plan, day=1).chance.run_to(1, runs=1)
        os.environ.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Cookies with samesite=none")  # about embedding in other sites
        import uvicorn
        from solara.server.starlette import app

        port = listener.getsockname()[1]
        for note in first_plan.notes:
            print(note)
        print(f"The town is at http://{LOOPBACK}:{port}/ until you press Ctrl-C.", flush=True)
        config = uvicorn.Config(_own_page_only(app), log_level="warning", timeout_graceful_shutdown=10)
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    if port > 65535:
        raise InputError(f"--port: there is no port {port}. Choose one up to 65535.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on port {port}: {reason}. Choose another with --port.") from None


def _own_page_only(app: Any) -> Any:
    """Any site that is open in the user's browser can call the loopback too."""
    from starlette.datastructures import Headers
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.websockets import WebSocketClose

    async def same_origin(scope: Any, receive: Any, send: Any) -> None:
        headers = Headers(scope=scope) if scope["type"] == "websocket" else None
        foreign = headers is not None and headers.get("origin") != f"http://{headers['host']}"
        await (WebSocketClose() if foreign else app)(scope, receive, send)

    return TrustedHostMiddleware(same_origin, [LOOPBACK, "localhost"])
