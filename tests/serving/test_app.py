"""The routes, below Ray."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from prometheus_client.parser import text_string_to_metric_families

from inside_ray import Detector, Tagger
from inside_ray.cli.main import main
from tests.served import call, served, until
from tests.tiny import PLUGINS, settings

TAG = {"source": ["Ann is in Rome.", "Bob: I land on Friday."], "text": "Bob lands on Monday."}
TAGGING = {"tagger__name": "not_in_source", "serve__routes": "tag"}
DICE = {"plugins": [str(PLUGINS / "dice.py")], "sampling__engine": "dice", "serve__routes": "check"}


@pytest.fixture(scope="module")
def url(llama_folder):
    limits = {"serve__max_bytes": 20_000, "serve__max_rows": 8, "sampling__max_new_tokens": 8}
    with served(settings(model__name=llama_folder, tagger__name="not_in_source", sampling__k=3, **limits)) as (url, _):
        yield url


def as_json(result):
    return json.loads(json.dumps(asdict(result)))


class Held:
    """Keeps the first batch at work until it is released, and notes the size of each."""

    def __init__(self):
        self.released, self.sizes = threading.Event(), []

    def __call__(self, replies):
        def held(requests):
            self.sizes.append(len(requests))
            self.released.wait(60)
            return replies(requests)

        return held


def test_tags_equal_the_librarys_for_an_object_and_for_a_list(url):
    rows = [TAG, {"source": "Ann: 🙂 hi", "text": "Ann greets Eve.", "question": "Eve?"}, {"source": "", "text": "Hm"}]
    tagger = Tagger("not_in_source")
    found = [tagger.tag(row["source"], row["text"], row.get("question"))[0] for row in rows]
    expected = [
        as_json(tagged) | {"cited": tagged.cited(), "repaired": tagged.repaired(), "wrong_citations": []}
        for tagged in found[:2]
    ]
    expected.append(as_json(found[2]) | {"cited": None, "repaired": None, "wrong_citations": []})
    assert call(f"{url}/v1/tag", rows) == (200, expected)
    assert call(f"{url}/v1/tag", TAG) == (200, expected[0])
    assert expected[0]["spans"]
    assert expected[0]["sentences"][0]["evidence"]["passage"] == 1
    assert expected[2]["unscored"]
    assert call(f"{url}/v1/tag", []) == (200, [])


def test_passages_may_be_objects_whose_ids_the_evidence_and_the_citations_keep(url):
    source = [{"id": "faq", "url": "https://example.org", "text": "Ann is in Rome."}, "Bob left."]
    _, found = call(f"{url}/v1/tag", {"source": source, "text": "Ann is in Rome. Bob left [faq]."})
    assert found["sentences"][0]["evidence"]["url"] == "https://example.org"
    assert "[faq]" in found["cited"].partition("Bob")[0]
    assert [citation["name"] for citation in found["wrong_citations"]] == ["faq"]


def test_checks_of_every_kind_in_one_list_equal_the_librarys(url, llama_folder):
    rows = [
        {"question": "Who?", "answer": "Ann", "samples": ["Ann", "Eve"]},
        {"question": "Where?"},
        {"question": "When?", "answer": "Friday", "context": ["On Friday.", "Or not."]},
        {"question": "Why?", "samples": ["So"]},
        {"question": " "},
    ]
    same = {"sampling.k": 3, "sampling.max_new_tokens": 8, "tagger.name": "not_in_source"}
    detector = Detector(llama_folder, settings=same)
    status, found = call(f"{url}/v1/check", rows)
    assert status == 200
    assert found[-1]["unscored"]
    assert found[0]["samples"] == ["Ann", "Eve"]
    for row, own in zip(rows, found, strict=True):
        (check,) = detector.check(row["question"], row.get("answer"), row.get("context"), samples=row.get("samples"))
        expected = as_json(check)
        assert own.pop("scores") == pytest.approx(expected.pop("scores"), abs=1e-4)
        assert own.pop("words") == [pytest.approx(word, abs=1e-4) for word in expected.pop("words")]
        assert own == expected


@pytest.mark.parametrize(
    ("route", "body", "place"),
    [
        ("tag", {"source": "a"}, ["text"]),
        ("tag", [TAG, {"source": ["a", 1], "text": "b"}], [1, "source"]),
        ("tag", {**TAG, "text": 7}, ["text"]),
        ("tag", {**TAG, "summary": "b"}, ["summary"]),
        ("tag", {**TAG, "text": "half a pair: \ud83d"}, ["text"]),
        ("tag", {**TAG, "source": ["\ud83d"]}, ["source"]),
        ("tag", {**TAG, "source": [{"text": "\ud83d"}]}, ["source"]),
        ("tag", [TAG, "text"], [1]),
        ("check", {"question": "Who?", "samples": []}, ["samples"]),
        ("check", {"question": "Who?", "samples": "Ann"}, ["samples"]),
        ("check", b'{"question": NaN}', ["question"]),
        ("check", {"question": "Who?", "\ud83d": 1}, []),
        *[("tag", body, []) for body in (b"{", b"", b"7", b"null", b'"\xff"')],
        pytest.param("tag", b"[" * 10_000, [], id="nested"),
    ],
)
def test_a_bad_body_gets_422_with_the_field(url, route, body, place):
    status, found = call(f"{url}/v1/{route}", body)
    assert (status, [one["loc"] for one in found["detail"]]) == (422, [["body", *place]])


def test_a_body_that_is_not_sent_as_json_is_told_so(url):
    status, found = call(f"{url}/v1/tag", TAG, Content_Type="application/x-www-form-urlencoded")
    assert status == 422
    assert "application/json" in found["detail"][0]["msg"]


def test_too_much_gets_413_with_the_limit_whether_or_not_its_length_is_declared(url):
    long = json.dumps({**TAG, "text": "x" * 20_000}).encode()
    for body, limit in ((long, "20,000 bytes"), (iter([long[:9], long[9:]]), "20,000 bytes"), ([TAG] * 9, "8 rows")):
        status, found = call(f"{url}/v1/tag", body)
        assert status == 413
        assert limit in found["detail"]


def test_concurrent_requests_share_a_batch_and_a_full_queue_is_refused_at_once():
    held = Held()
    with served(settings(**TAGGING, serve__max_rows=5), held) as (url, gate), ThreadPoolExecutor(5) as clients:
        replies = [clients.submit(call, f"{url}/v1/tag", {**TAG, "text": "0"})]
        until(lambda: held.sizes)
        replies += [clients.submit(call, f"{url}/v1/tag", {**TAG, "text": text}) for text in "1234"]
        until(lambda: gate.rows == 5)
        status, refused = call(f"{url}/v1/tag", TAG)
        held.released.set()
        assert status == 503
        assert "queue is full" in refused["detail"]
        assert [reply.result()[1]["text"] for reply in replies] == list("01234")
        assert held.sizes == [1, 4]
        assert call(f"{url}/v1/tag", TAG)[0] == 200


def test_a_request_that_waits_too_long_gets_503_and_is_never_worked_on():
    held = Held()
    with served(settings(**TAGGING, serve__timeout=0.3), held) as (url, gate):
        assert [call(f"{url}/v1/tag", TAG)[0] for _ in range(2)] == [503, 503]
        assert gate.rows == 0
        held.released.set()
        gate._timeout = 60
        assert call(f"{url}/v1/tag", TAG)[0] == 200
        assert held.sizes == [1, 1]


def test_a_request_that_raises_fails_alone_and_its_text_is_not_logged(monkeypatch, caplog, capfd):
    check, held, secret = Detector.check, Held(), "my diagnosis"

    def failing(self, questions, *others, **options):
        if secret in questions:
            raise ValueError(f"cannot read {secret}")
        return check(self, questions, *others, **options)

    monkeypatch.setattr(Detector, "check", failing)
    with served(settings(**DICE), held) as (url, gate), ThreadPoolExecutor(4) as clients:
        replies = [clients.submit(call, f"{url}/v1/check", {"question": "First?"})]
        until(lambda: held.sizes)
        replies += [clients.submit(call, f"{url}/v1/check", {"question": one}) for one in ("A?", secret, "B?")]
        until(lambda: gate.rows == 4)
        held.released.set()
        assert [reply.result()[0] for reply in replies] == [200, 200, 500, 200]
        assert held.sizes == [1, 3]
    assert "ValueError" in caplog.text
    assert secret not in caplog.text + "".join(capfd.readouterr())


def test_until_a_replica_runs_health_and_requests_get_503():
    with served(settings(**TAGGING)) as (url, gate):
        assert call(f"{url}/health") == (200, {"status": "ready", "replicas": 1})
        gate.replicas = 0
        assert call(f"{url}/health")[0] == call(f"{url}/v1/tag", TAG)[0] == 503
        assert call(f"{url}/v1/check", {"question": "Who?"})[0] == 404


def test_with_no_model_a_check_needs_its_answer_and_samples():
    with served(settings(model__name="none", serve__routes="check")) as (url, _):
        status, found = call(f"{url}/v1/check", {"question": "Who?", "answer": "Ann", "samples": ["Ann", "Eve"]})
        assert (status, found["scores"]["distinct_answers"]) == (200, 2)
        status, found = call(f"{url}/v1/check", [{"question": "Who?", "answer": "Ann"}])
        assert (status, found["detail"][0]["loc"]) == (422, ["body", 0, "samples"])


def test_an_endpoint_that_is_down_gives_503_and_the_tagger_beside_it_works():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = {"api__base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "api__retries": 0}
        with served(settings(**endpoint, tagger__name="all_o", detectors="perplexity")) as (url, _):
            status, found = call(f"{url}/v1/check", {"question": "Who?"})
            assert status == 503
            assert "nothing answers" in found["detail"]
            assert call(f"{url}/v1/tag", TAG)[0] == 200
            status, found = call(f"{url}/v1/check", {"question": "Who?", "answer": "Ann"})
            assert (status, found["detail"][0]["loc"]) == (422, ["body", "answer"])


def test_metrics_count_requests_and_rows_and_the_schema_has_every_field_of_a_reply():
    with served(settings(**TAGGING)) as (url, _):
        reply = call(f"{url}/v1/tag", [TAG, TAG])[1][0]
        call(f"{url}/v1/tag", {})
        families = text_string_to_metric_families(call(f"{url}/metrics")[1])
        found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
        schemas = call(f"{url}/openapi.json")[1]["components"]["schemas"]
    assert found["inside_ray_requests_total", "tag", "200"] == found["inside_ray_requests_total", "tag", "422"] == 1
    assert (found["inside_ray_rows_total", "tag"], found["inside_ray_request_seconds_count", "tag"]) == (2, 1)
    assert schemas["TagReply"]["properties"].keys() == reply.keys()
    assert schemas["TagRequest"]["required"] == ["source", "text"]


def test_with_a_token_only_the_page_the_schema_and_health_are_open(monkeypatch):
    monkeypatch.setenv("INSIDE_RAY_TOKEN", "sesame")
    with served(settings(**TAGGING)) as (url, _):
        for wrong in (
            {},
            {"Authorization": "Bearer sesam"},
            {"Authorization": "sesame"},
            {"Authorization": "Bearer é"},
        ):
            assert call(f"{url}/v1/tag", TAG, **wrong)[0] == call(f"{url}/metrics", **wrong)[0] == 401
        assert call(f"{url}/v1/tag", TAG, Authorization="Bearer sesame", Host="checker.example")[0] == 200
        assert [call(url + path)[0] for path in ("/", "/health")] == [200, 200]
        assert "bearer" in call(f"{url}/openapi.json")[1]["components"]["securitySchemes"]


def test_with_no_token_a_request_must_be_addressed_to_this_machine(url):
    statuses = [call(f"{url}/v1/tag", TAG, Host=host)[0] for host in ("localhost:80", "[::1]:80", "other.example", "[")]
    assert statuses == [200, 200, 403, 403]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--host", "0.0.0.0"], "INSIDE_RAY_TOKEN"),
        (["--host", "", "serve.token_variable=MINE"], "variable MINE"),
        (["--tagger", "groundd"], "Did you mean grounded"),
        (["--model", "./nowhere", "serve.routes=check"], "no such folder"),
        (["--port", "70000"], "serve.port"),
    ],
)
def test_a_mistake_is_refused_before_anything_listens(words, named, monkeypatch, capfd):
    monkeypatch.delenv("INSIDE_RAY_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    assert main(["serve", *words]) == 2
    assert named in capfd.readouterr().err


def test_a_port_that_is_taken_is_named(capfd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--tagger", "all_o", "--port", str(port), "serve.routes=tag"]) == 2
    assert f"cannot listen on 127.0.0.1:{port}" in capfd.readouterr().err
