"""Serves the app. Its settings are given here, so that no Streamlit configuration on the machine loosens them."""

from __future__ import annotations

import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

import streamlit as st

from ...model.errors import InputError
from ..terminal import say
from .jobs import keep_worker_ready
from .navigation import show_site

_SETTINGS = {
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableAgentApi": False,
    "server.baseUrlPath": "",
    "server.maxUploadSize": 32,
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.showErrorLinks": False,
    "logger.hideWelcomeMessage": True,
    # A full collection after every click would walk every kept trace.
    "runner.postScriptGC": False,
    "theme.baseFontSize": 15,
    "theme.headingFontSizes": ["1.9rem", "1.4rem", "1.15rem"],
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#2B8CCB",
}


def _free_address(host: str, port: int) -> str:
    """The numeric address of `host`, once it is clear that the port can be had there."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(address[:2], family=family) as probe:
            return probe.getsockname()[0]
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {reason}. Choose another --port or --host") from None


def serve(host: str, port: int, opens_browser: bool) -> None:
    address = _free_address(host, port)
    is_private, in_url = ip_address(address).is_loopback, f"[{address}]" if ":" in address else address
    url = f"http://{in_url}:{port}"

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        keep_worker_ready()
        say(f"The visualizer is at {url} (Ctrl+C stops it).")
        if not is_private:
            say("It has no password: whoever can reach this address can read your files and run code.", stderr=True)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        yield

    # Naming the hosts keeps out a web page whose own name has been made to resolve to this machine.
    hosts = ["localhost", address] if is_private else []
    with suppress(KeyboardInterrupt):
        st.App(show_site, lifespan=lifespan).run(
            config=_SETTINGS | {"server.address": address, "server.port": port, "server.allowedHosts": hosts}
        )
