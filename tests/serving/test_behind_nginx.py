"""Behind a proxy with TLS, whose buffers and compression are on."""

import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager

import openai
import pytest

from tests.served import served, until
from tests.serving.chat_mock import DONE, chunk, chunks, upstream
from tests.tiny import settings

CONFIG = """
daemon off; master_process off; pid nginx.pid; user %s %s;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    gzip on; gzip_types *;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location /checker/ { proxy_pass %s/; }
    }
}
"""
CERTIFICATE = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test"


@contextmanager
def nginx(folder, url):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        assert process.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    subprocess.run([*CERTIFICATE.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    (folder / "nginx.conf").write_text(CONFIG % (folder.owner(), folder.group(), port, url))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until(listens)
            yield f"https://127.0.0.1:{port}/checker"
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx on PATH")
def test_a_sentence_reaches_the_client_while_the_model_is_still_writing(tmp_path, monkeypatch):
    monkeypatch.setenv("INSIDE_RAY_TOKEN", "sesame")
    arrived = threading.Event()
    in_time = []
    steps = [*chunks("Ann came. Eve came. Bob came."), lambda _: in_time.append(arrived.wait(10))]
    steps += [chunk(ending="stop"), DONE]
    guarding = {"tagger__name": "not_in_source", "serve__routes": "chat", "serve__on_flag": "drop"}
    with (
        upstream(lambda _: steps) as mock,
        served(settings(api__base_url=mock.url, **guarding)) as (url, _),
        nginx(tmp_path, url) as outside,
    ):
        trusting = openai.DefaultHttpxClient(verify=ssl.create_default_context(cafile=tmp_path / "cert.pem"))
        client = openai.OpenAI(base_url=f"{outside}/v1", api_key="sesame", http_client=trusting, max_retries=0)
        messages = [{"role": "system", "content": "Ann came. Bob came."}]
        text = ""
        for event in client.chat.completions.create(model="m", messages=messages, stream=True):
            text += event.choices[0].delta.content or ""
            if text:
                arrived.set()
    assert in_time == [True]
    assert text == "Ann came. Bob came."
