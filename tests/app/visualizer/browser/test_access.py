"""Who can open the app, and what it reads and calls."""

import socket
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from .editing import text_of
from .kernels import OVERFLOWING
from .settling import settled

pytestmark = pytest.mark.long

FIRST_RELEASE_LINK = (
    "/workbench?do=run&draft=eNolzEEOgjAQBdCrTGalxrCAhQvjATxD2zSVViBiS8qMGUO4u0WW__2fr9DabkwPN1oLnzR4eB6GSCeQIywgivocnL"
    "97qcTADS5XWPEMOCfObSig8VW1rFFHpVzujNExuvfeyMaevtMey21TbzT37k-qqcs8MU1MJVLmoCOaH-jqMEU%3D"
)


def test_the_browser_is_opened_without_the_token_in_its_command_line(stranger, server):
    address = server.opened
    assert server.token not in address and Path(urlsplit(address).path).parent.stat().st_mode & 0o077 == 0
    stranger.goto(address)
    expect(stranger.get_by_role("link", name="Fragments")).to_be_visible()
    assert "token" not in stranger.url and server.token not in stranger.content()


def test_a_stored_link_asks_for_the_token_and_then_opens(stranger, server):
    assert stranger.goto(f"http://localhost:{server.port}{FIRST_RELEASE_LINK}").status == 403
    for text in ("wrong", f"{server.origin}/?token={server.token}"):
        expect(stranger.get_by_text("not the one of this start")).to_be_visible(visible=text != "wrong")
        stranger.get_by_label("Token").fill(text)
        stranger.get_by_role("button", name="Open").click()
    expect(stranger.get_by_text("This code came with the link")).to_be_visible()
    assert stranger.url == server.origin + FIRST_RELEASE_LINK
    stranger.context.clear_cookies()
    stranger.goto(FIRST_RELEASE_LINK, wait_until="commit")
    assert "threadIdx.x] = 7" in text_of(stranger, "The kernel")


def test_uploads_and_downloads_need_the_token_and_work_with_it(page, server):
    page.goto("/workbench")
    settled(page.get_by_role("button", name="Upload")).click()
    upload = {"name": "add.cu", "mimeType": "text/plain", "buffer": OVERFLOWING.encode()}
    page.locator("input[type=file]").set_input_files(upload)
    settled(page.get_by_text("This code came with the upload"))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the case").click()
    assert zipfile.ZipFile(download.value.path()).read("case/add.cu") == OVERFLOWING.encode()
    page.goto("/workbench?do=run")
    with page.expect_download() as download:
        settled(page.get_by_role("button", name="These arrays")).click()
    assert server.token not in download.value.url and server.get(urlsplit(download.value.url).path)[0] == 403
    with download.value.path().open("rb") as file:
        assert np.load(file)["s"].dtype == np.int8


def test_another_port_gains_nothing_from_the_cookie(page, server):
    cookies = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{neighbour.server_port}/")
        neighbour.shutdown()
    outcome = """address => new Promise(done => {
      const socket = new WebSocket(address);
      socket.onopen = socket.onerror = event => done(event.type);
    })"""
    assert page.evaluate(outcome, f"ws://127.0.0.1:{server.port}/_stcore/stream") == "error"
    assert f"warpproof-{server.port}=" in cookies[0] and server.token not in cookies[0]
    assert server.websocket_status(Cookie=cookies[0], Origin=server.origin) == 403


def test_nothing_calls_out_and_no_settings_are_read(server):
    query = f"?token={server.token}"
    assert server.websocket_status(query, Origin=server.origin) == 101
    assert server.websocket_status(query, Origin="http://foreign.invalid") == 403
    status, settings = server.get(f"/_stcore/host-config{query}")
    assert status == 200 and "loose" not in settings
    assert (server.folder / "alarms").read_text() == ""


def test_the_app_listens_on_one_loopback_address_only(server):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", server.port))


def test_a_port_in_use_is_one_message(server):
    command = [sys.executable, "-m", "warpproof.app", "app", "--no-browser", "--port", str(server.port)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and "Choose another --port" in result.stderr and "Traceback" not in result.stderr
