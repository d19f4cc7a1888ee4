"""The safe defaults, each tried on a server of our own on loopback."""

import gzip
import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from support import ROOT
from web.examples import PATIENT, as_csv
from web.serving import TOKEN, serving

from colocast import InputError, Model
from colocast.web import server
from colocast.web.access import TOKEN_VARIABLE, Access
from colocast.web.app import create_app
from colocast.web.limits import Limits, Refusal
from colocast.web.served import load_models

PREDICT, BATCH = "/api/models/logistic/predict", "/api/models/logistic/batch"
FORM_START = b'--b\r\nContent-Disposition: form-data; name="patients"\r\n\r\n'


@pytest.fixture(scope="module")
def tight(models):
    limits = Limits(2000, 50_000, patients=20, cells=1000, batches=1, seconds_to_send=1)
    with serving({"logistic": models["logistic"]}, limits=limits) as client:
        yield client


@contextmanager
def unfinished(client, path, content, media="multipart/form-data; boundary=b"):
    """Send the start of a body that has no declared length, and give the status when called."""
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=10) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {media}\r\n"
        head += f"Transfer-Encoding: chunked\r\n\r\n{len(content):x}\r\n"
        connection.sendall(head.encode() + content + b"\r\n")
        yield lambda: int(connection.recv(4096).split()[1])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "clinic.example"])
def test_any_other_address_needs_a_token(host, monkeypatch):
    monkeypatch.setattr(server, "listen", lambda *_: pytest.fail("it must refuse before binding"))
    with pytest.raises(InputError, match="needs an access token"):
        server.serve([], host, 0, None)
    with pytest.raises(InputError, match="16 to 512"):
        Access.for_address(host, "short")
    assert TOKEN not in repr(Access.for_address(host, TOKEN))


def test_without_a_token_a_distant_client_is_refused_whatever_host_it_names():
    with pytest.raises(Refusal):
        Access().check({"headers": [(b"host", b"localhost")], "client": ("192.0.2.1", 1)})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_only_loopback_names_and_our_own_page_are_answered(tight, headers, status):
    assert tight.post(PREDICT, json={"patient": PATIENT}, headers=headers).status_code == status


def test_the_token_guards_all_but_the_empty_page(models):
    with serving({"logistic": models["logistic"]}, access=Access(TOKEN)) as client:
        for path in ("/", "/static/main.js", "/health"):
            assert client.get(path).status_code == 200
        for path in ("/api/models", "/api/models/logistic", "/openapi.json"):
            assert client.get(path).status_code == 401
        for given, status in {f"Bearer {TOKEN}": 200, f"Bearer {TOKEN}x": 401, TOKEN: 401}.items():
            headers = {"authorization": given}
            answer = client.post(PREDICT, json={"patient": PATIENT}, headers=headers)
            assert answer.status_code == status


def test_every_response_has_the_policy_and_may_not_be_stored(tight):
    refused = tight.get("/", headers={"host": "other.example"})
    for answer in (tight.get("/"), tight.get("/absent"), tight.post(PREDICT), refused):
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert answer.headers["cache-control"] == "no-store"


def test_the_scripts_write_no_markup_and_store_nothing():
    banned = ("innerHTML", "outerHTML", "insertAdjacentHTML", "Storage", "indexedDB", "cookie")
    for script in (ROOT / "src/colocast/web/static").glob("*.js"):
        assert not [word for word in banned if word in script.read_text(encoding="utf-8")]


def test_size_and_rows_are_refused_before_the_body_ends(tight):
    assert tight.post(PREDICT, content=b" " * 2001).status_code == 413
    with unfinished(tight, PREDICT, b" " * 2001, "application/json") as status:
        assert status() == 413
    for content in (b"x" * 50_001, b"1,2\n" * 30, b"1,2\r" * 30):
        with unfinished(tight, BATCH, FORM_START + content) as status:
            assert status() == 413
    assert tight.post(BATCH, files={"patients": as_csv(*[PATIENT] * 20)}).status_code == 200


def test_a_stalled_upload_gives_up_its_place(tight):
    with unfinished(tight, BATCH, FORM_START) as status:
        assert status() == 408
    assert tight.post(BATCH, files={"patients": as_csv(PATIENT)}).status_code == 200


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"patients": gzip.compress(as_csv(PATIENT))}, 415),
        ({"patients": b"PK\x03\x04"}, 415),
        ({"patients": b"a," * 200 + b"\n" * 10}, 413),
        ({"markers": as_csv(PATIENT)}, 422),
        ({"patients": as_csv(PATIENT), "other": b""}, 422),
    ],
)
def test_an_upload_that_could_swell_or_is_misnamed_is_refused(tight, files, status):
    assert tight.post(BATCH, files=files).status_code == status


def test_a_form_that_is_cut_short_is_not_scored(tight):
    headers = {"content-type": "multipart/form-data; boundary=b"}
    for content in (FORM_START + as_csv(PATIENT, PATIENT), b"not a form"):
        assert tight.post(BATCH, content=content, headers=headers).status_code == 400


def test_a_running_batch_turns_away_another_but_not_a_single_patient(tight, monkeypatch):
    predict, started, release = Model.predict, threading.Event(), threading.Event()

    def held(model, patients, *rest):
        if not isinstance(patients, dict):
            started.set()
            release.wait(10)
        return predict(model, patients, *rest)

    monkeypatch.setattr(Model, "predict", held)
    files = {"patients": as_csv(PATIENT)}
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(tight.post, BATCH, files=files)
        assert started.wait(10)
        assert tight.post(PREDICT, json={"patient": PATIENT}).status_code == 200
        assert tight.post(BATCH, files=files).status_code == 429
        release.set()
        assert first.result().status_code == 200


def test_a_large_upload_never_touches_the_disk(client, monkeypatch):
    for name in ("TemporaryFile", "NamedTemporaryFile", "mkstemp", "mkdtemp"):
        monkeypatch.setattr(tempfile, name, None)
    content = as_csv(*[PATIENT | {"remark": "x" * 1000}] * 2000)
    assert client.post(BATCH, files={"patients": content}).status_code == 200


def test_a_crash_is_logged_without_its_message(tight, monkeypatch, caplog):
    monkeypatch.setattr(Model, "predict", lambda _, patient, *rest: float(patient["treatment"]))
    with caplog.at_level(logging.ERROR):
        answer = tight.post(PREDICT, json={"patient": PATIENT})
        tight.get("/health")
    assert answer.status_code == 500
    assert "ValueError" in caplog.text
    assert "levamisole" not in caplog.text + answer.text


def test_the_command_serves_and_logs_nothing_of_a_request(folder):
    command = [sys.executable, "-m", "colocast", "serve", folder / "logistic.colocast", "--port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {TOKEN_VARIABLE: TOKEN}, **pipes) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            headers = {"authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=address, headers=headers, trust_env=False) as client:
                assert client.post(PREDICT, json={"patient": PATIENT | {"age": "<61"}}).json()[
                    "warnings"
                ]
                assert client.post(PREDICT, json={"patient": {"age": "old"}}).status_code == 422
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20) == ("", "Press Ctrl+C to stop.\n")
    assert process.returncode == 0


def test_a_taken_port_a_repeated_name_and_a_damaged_file_are_faults(tight, folder, tmp_path):
    with pytest.raises(InputError, match="Choose another --port"):
        server.listen("127.0.0.1", tight.base_url.port)
    with pytest.raises(InputError, match="both be called 'cox'"):
        load_models([folder / "cox.colocast", tmp_path / "cox.colocast"])
    (cut := tmp_path / "cut.colocast").write_bytes((folder / "cox.colocast").read_bytes()[:500])
    with pytest.raises(InputError, match=r"cut\.colocast"):
        load_models([cut])


@pytest.mark.parametrize("prefix", ["", "/clinic/calculator"])
def test_public_paths_and_the_bearer_scheme_with_a_token(models, prefix):
    app = create_app({"logistic": models["logistic"]}, Access(TOKEN))
    transport = httpx.ASGITransport(Starlette(routes=[Mount(prefix, app)]))
    client = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    def send_request(method, path, **options):
        return anyio.run(lambda: client.request(method, prefix + path, **options))

    for path in ("/", "/health", "/static/main.js"):
        for method in ("GET", "HEAD"):
            assert send_request(method, path).status_code == 200
    for path in ("/api/models", "/openapi.json", "/api/models/static/health"):
        for method in ("GET", "HEAD"):
            assert send_request(method, path).status_code == 401
    headers = {"Authorization": f"Bearer {TOKEN}"}
    schema = send_request("GET", "/openapi.json", headers=headers).json()
    assert schema["components"]["securitySchemes"] == {
        "HTTPBearer": {"type": "http", "scheme": "bearer"}
    }
    assert schema["paths"]["/api/models"]["get"]["security"] == [{"HTTPBearer": []}]
    assert "security" not in schema["paths"]["/health"]["get"]
