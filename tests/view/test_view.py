"""The live page in real Chromium, and its API. The servers are the tests' own, on loopback."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from scenery import LEFT, RIGHT, command, refusal
from servers import eventually, find_tool

from edge_reid import EdgeReidError
from edge_reid.media.sources import Frame
from edge_reid.view import View

TOKEN = "a-token-for-the-test"
expect.set_options(timeout=20_000)


@contextmanager
def running(pipeline, cast, **options):
    """A view of two people who stand still. Gives its address."""
    turn, stopping, image = threading.Lock(), threading.Event(), cast.scene({0: LEFT, 1: RIGHT})

    def loop():
        for number in count(1):
            with turn:
                people = pipeline.process(image, number / 10, boxes=[LEFT, RIGHT])
            view.write(Frame(number, number / 10, image), people)
            if stopping.wait(0.02):
                return

    with closing(View(pipeline, turn, "127.0.0.1:0", **options)) as view:
        (thread := threading.Thread(target=loop)).start()
        try:
            eventually(lambda: pipeline.embedded_crops >= 6)
            yield view.url
        finally:
            stopping.set()
            thread.join()


@pytest.fixture
def url(pipeline, cast):
    with running(pipeline, cast) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_tool("chromium"))


def request(url, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=20)
    headers = {"Content-Type": "application/json"} | {
        k.replace("_", "-"): v for k, v in headers.items()
    }
    connection.request(
        "GET" if body is None else "POST", f"/api/{path}", body and json.dumps(body), headers
    )
    return connection.getresponse()


def test_naming_following_renaming_merging_and_forgetting_on_a_phone(url, browser, pipeline):
    page, asked, hostile = (
        browser.new_page(viewport={"width": 375, "height": 700}),
        [],
        "<img src=x onerror=alert(1)> 访客",
    )
    page.on("request", lambda sent: asked.append(sent.url))
    page.on(
        "dialog",
        lambda dialog: dialog.accept() if dialog.type == "confirm" else pytest.fail("a name ran"),
    )

    def act(on, button, name=None):
        on.click()
        if name is not None:
            page.get_by_label("Name", exact=True).fill(name)
        page.get_by_role("button", name=button, exact=True).click()

    page.goto(url)
    boxes, entries = page.locator(".box"), page.locator("#people button")
    expect(page.get_by_role("status")).to_contain_text("2 in view")
    expect(page.locator("#stages")).to_contain_text("embed")
    act(boxes.first, "Enrol", hostile)
    expect(boxes.first).to_have_text(hostile)
    act(boxes.last, "Enrol", "  ")
    expect(page.get_by_role("alert")).to_contain_text("1 to 200 characters")
    page.get_by_role("button", name="Cancel").click()
    act(boxes.last, "Enrol", "Bo")
    act(boxes.last, "Follow")
    expect(page.locator("#following")).to_contain_text("Following Bo")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    eventually(lambda: page.locator("#people img").first.evaluate("image => image.naturalWidth"))

    act(entries.filter(has_text="访客"), "Rename", "Ana")
    expect(boxes.first).to_have_text("Ana")
    act(entries.filter(has_text="Bo"), "Merge", "Ana")
    expect(entries).to_have_text(["Ana2 looks"], use_inner_text=False)
    act(entries.first, "Forget")
    expect(entries).to_have_count(0)
    assert json.load(request(url, "people")) == []
    assert all(address.startswith((url, "data:", "blob:")) for address in asked)
    page.close()


def test_another_site_in_the_browser_can_neither_read_nor_change(url, browser, tmp_path):
    request(url, "enroll", {"name": "Ana", "track_id": 1})
    (tmp_path / "index.html").write_text("<p>another site")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        (page := browser.new_page()).goto(f"http://127.0.0.1:{site.server_port}/")
        (person,) = json.load(request(url, "people"))
        outcomes = page.evaluate(
            """async ([url, id]) => {
                const tried = (promise) => promise.then(() => "allowed", () => "refused");
                const body = JSON.stringify({who: "Ana"}), image = new Image();
                await tried(fetch(`${url}api/forget`, {method: "POST", mode: "no-cors", body}));
                image.src = `${url}api/people/${id}/picture`;
                return [await tried(fetch(`${url}api/people`)), await tried(image.decode())];
            }""",
            [url, person["person_id"]],
        )
        page.close()
        site.shutdown()
    assert outcomes == ["refused", "refused"]
    assert json.load(request(url, "people")) == [person]
    assert request(url, "people", Host="rebound.example").status == 403


def test_a_token_is_asked_of_every_request_and_the_page_carries_it(pipeline, cast, browser):
    with running(pipeline, cast, token=TOKEN) as url:
        assert TOKEN not in url
        for path in ("health", "frame", "results", "people"):
            assert request(url, path, Authorization="Bearer wrong").status == 401
        assert request(url, "health", Authorization=f"Bearer {TOKEN}").status == 200
        (page := browser.new_page()).goto(url.replace("YOUR_TOKEN", TOKEN))
        expect(page.locator(".box")).to_have_count(2)
        assert TOKEN not in page.url
        page.close()


def test_off_loopback_there_is_always_a_token(pipeline, monkeypatch):
    monkeypatch.setattr("edge_reid.view.server.is_loopback", lambda host: False)
    with closing(View(pipeline, threading.Lock(), "127.0.0.1:0")) as view:
        token = view.url.partition("#token=")[2]
        assert request(view.url, "people").status == 401
        assert request(view.url, "health", Authorization=f"Bearer {token}").status == 503
    with pytest.raises(EdgeReidError, match="16 ASCII characters"):
        View(pipeline, threading.Lock(), "127.0.0.1:0", "1234")


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("enroll", {"name": "Ana", "track_id": 99}, 400),
        ("enroll", {"name": 3}, 400),
        ("forget", {"who": 10**30}, 400),
        ("forget", {"who": "x" * 20_000}, 413),
        ("frame?after=soon", None, 400),
        ("people/1/picture", None, 404),
    ],
)
def test_a_bad_request_gets_its_reason(url, path, body, status):
    response = request(url, path, body)
    assert response.status == status and json.load(response)["error"]


def test_results_stream_every_frame_though_another_reader_is_stuck(url):
    with socket.create_connection((urlsplit(url).hostname, urlsplit(url).port)) as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stuck.sendall(b"GET /api/frame HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
        time.sleep(0.2)
        stream = request(url, "results")
        numbers = [json.loads(stream.readline())["frame"] for _ in range(30)]
    assert numbers == list(range(numbers[0], numbers[0] + 30))


def test_from_the_command_line(clip, tmp_path):
    words = command(
        "run", clip, "--real-time", "--view", "--listen", "0", "--gallery", tmp_path / "new.db"
    )
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, env=os.environ
    ) as run:
        url = run.stderr.readline().split()[2]
        eventually(lambda: json.load(request(url, "health"))["frames"] > 3)
        assert "cannot listen" in refusal("run", clip, "--view", "--listen", urlsplit(url).netloc)
        watching = request(url, "results")
        run.terminate()
        assert run.wait() == 0 and "Traceback" not in run.stderr.read()
    assert url.startswith("http://127.0.0.1:") and watching.status == 200
