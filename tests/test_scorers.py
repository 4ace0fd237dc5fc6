"""`mlflow.genai.evaluate` with our scorers, on a real store and real traces."""

import mlflow
import pytest
from mlflow.entities import Document

from inside_ray import Detector
from inside_ray.scorers import Faithfulness, Hallucination
from inside_ray.scorers.rows import read_row
from tests.reading import TAG, rows, save

PASSAGES = ["Ann is in Rome.", "Bob lands on Friday."]
ANSWERS = {"When does Bob land?": "Bob lands on Monday.", "Where is Ann?": "Ann is in Rome."}
AGENT = [
    {"type": "human", "content": "Who?"},
    {"type": "ai", "content": "Let me look.", "tool_calls": [{"name": "search"}]},
    {"type": "tool", "content": "P"},
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"):  # MLflow sets these, and would leave them set
            patch.setenv(name, "")
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        mlflow.set_experiment(experiment_id=mlflow.create_experiment("scorers", folder.as_uri()))
        yield
        mlflow.flush_trace_async_logging()
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="module")
def detector(llama_folder):
    return Detector(llama_folder, settings={"sampling.k": 3, "detectors": ["sequence_nll", "eigenscore"]})


@mlflow.trace(span_type="RETRIEVER")
def search(query):
    return [Document(page_content=text) for text in [*PASSAGES, "Monday is left out by the reranker."]]


@mlflow.trace(span_type="RETRIEVER")
def rerank(query):
    return search(query)[:2]


@mlflow.trace
def application(query):
    rerank(query)
    return ANSWERS[query]


def assessments(result, name):
    traces = mlflow.search_traces(run_id=result.run_id, return_type="list")
    return {str(trace.data.spans[0].outputs): trace.search_assessments(name)[0] for trace in traces}


def test_traces_are_scored_against_what_their_outermost_retrievers_found(store, detector):
    for question in ANSWERS:
        application(question)
    mlflow.flush_trace_async_logging()
    scorers = [Faithfulness("not_in_source"), Hallucination(detector)]
    result = mlflow.genai.evaluate(data=mlflow.search_traces(), scorers=scorers)
    faithful, made_up = assessments(result, "faithfulness"), assessments(result, "hallucination")
    wrong, right = (faithful[answer] for answer in ANSWERS.values())
    assert (wrong.value, right.value, result.metrics["faithfulness/mean"]) == (False, True, 0.5)
    assert 'Marked: "Monday" (N). Passage 2: "Bob lands on Friday."' in wrong.rationale
    for question, answer in ANSWERS.items():
        (expected,) = detector.check(question, answer, PASSAGES)
        assert made_up[answer].value == pytest.approx(expected.scores["sequence_nll"], abs=1e-4)
        assert f'"{expected.samples[0]}"' in made_up[answer].rationale


def test_a_row_with_no_passages_has_an_error_and_no_value(store):
    cases = [
        {"inputs": {"question": "Where?", "context": PASSAGES}, "outputs": "Ann is in Rome."},
        {"inputs": {"question": "Where?"}, "outputs": "In Oslo."},
    ]
    result = mlflow.genai.evaluate(data=cases, scorers=[Faithfulness("not_in_source")])
    lacking = assessments(result, "faithfulness")["In Oslo."]
    assert result.metrics == {"faithfulness/mean": 1}
    assert lacking.value is None
    assert "no retriever span" in lacking.error.error_message
    assert not result.passed


@mlflow.trace
def streaming(query, source):
    search(query)
    yield from ("Bob lands", " on", " Sunday.")


@mlflow.trace
def guessing(query):
    with mlflow.start_span(span_type="RETRIEVER") as span:
        span.set_outputs([])
    return "Bob lands on Friday."


def last_trace():
    return mlflow.get_trace(mlflow.get_last_active_trace_id(), flush=True)


@pytest.mark.parametrize("name", ["trace.json", "frame.csv", "frame.jsonl"])
def test_tag_reads_mlflows_own_exports(store, tmp_path, name):
    application("When does Bob land?")
    trace = last_trace()
    frame = mlflow.search_traces(max_results=1)
    path = save(tmp_path / name, trace.to_json(pretty=True))
    if name.startswith("frame"):
        frame.to_csv(path) if name.endswith("csv") else frame.to_json(path, orient="records", lines=True)
    (row,) = rows(path, reading=TAG)
    assert (row.id, row.question, row.text) == (trace.info.trace_id, "When does Bob land?", "Bob lands on Monday.")
    assert list(row.passages) == PASSAGES


def test_a_streamed_answer_is_judged_whole_against_the_retrievers_documents_and_not_a_url(store):
    list(streaming("When does Bob land?", "https://example.com/faq"))
    found = Faithfulness("not_in_source")(trace=last_trace())
    assert found.value is False
    assert 'Marked: "Sunday" (N). Passage 2: "Bob lands on Friday."' in found.rationale


def test_a_claim_is_unfaithful_where_the_retriever_found_nothing(store):
    guessing("When does Bob land?")
    scorer = Faithfulness("not_in_source")
    assert scorer(trace=last_trace()).value is False
    assert scorer(inputs={"question": "When?", "contexts": []}, outputs="Bob lands on Friday.").value is False


@pytest.mark.parametrize(
    "chunks",
    [
        ["On", " Fri", "day"],
        ["On", "On Fri", "On Friday"],
        [{"type": "AIMessageChunk", "content": text} for text in ("On Fri", "day", "")],
        [{"message": {"role": "assistant", "content": text}} for text in ("On", " Fri", "day")],
        [
            *({"choices": [{"index": 0, "delta": {"content": text}}]} for text in (None, "On Fri", "day")),
            {"choices": []},
        ],
        [{"type": "content_block_delta", "delta": delta} for delta in ({"thinking": "Hm"}, {"text": "On Friday"})],
        [
            {"type": "response.reasoning_text.delta", "delta": "Hm"},
            *({"type": "response.output_text.delta", "delta": text} for text in ("On Fri", "day")),
            {"type": "response.output_item.done", "item": {"role": "assistant", "content": "On Friday"}},
        ],
    ],
)
def test_a_stream_gives_its_whole_answer(chunks):
    assert read_row({"question": "When?"}, chunks, None).answer == "On Friday"


def test_given_samples_are_compared_with_no_model():
    scorer = Hallucination(None)
    agreed, lone = (
        scorer(inputs={"question": "Who?"}, outputs={"answer": answer, "samples": ["Ann", "Ann"]})
        for answer in ("Ann", "Eve")
    )
    assert lone.value > agreed.value
    assert '2× "Ann"' in lone.rationale
    assert "needs answers and samples" in scorer(inputs={"question": "Who?"}, outputs="Ann").error.error_message


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        ({"q": "Who?", "documents": [{"content": "P"}]}, ["Ann"]),
        ({"query": "Who?", "k": 3}, {"response": "Ann", "retrieved_context": ["P", "P", " "]}),
        (
            {"messages": [("user", "Hi"), ("assistant", "Hello"), ("user", "Who?")], "context": "P"},
            {"choices": [{"message": {"role": "assistant", "content": text}} for text in ("Ann", "Eve")]},
        ),
        (
            {"input": [{"role": "user", "content": [{"type": "text", "text": "Who?"}]}], "context": "P"},
            {
                "output": [
                    {"type": "reasoning"},
                    {"role": "assistant", "content": [{"type": "output_text", "text": "Ann"}]},
                ]
            },
        ),
        (
            {"question": "Who?", "context": "P"},
            {"messages": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Ann"}]},
        ),
        ({"messages": [{"type": "human", "content": "Who?"}], "context": "P"}, {"type": "ai", "content": "Ann"}),
        ({"messages": [("system", "Be brief."), ("user", "Who?")], "context": "P"}, "Ann"),
        ({"messages": [[{"type": "human", "data": {"content": "Who?"}}]], "context": "P"}, "Ann"),
        ({"input": [{"lc": 1, "id": ["HumanMessage"], "kwargs": {"content": "Who?"}}], "context": "P"}, "Ann"),
        ({"user_input": "Who?", "retrieved_contexts": ["P"], "source": "faq.pdf"}, {"actual_output": "Ann"}),
        ({"question": "Who?"}, [{"context": [{"page_content": "P"}]}, {"answer": "A"}, {"answer": "nn"}]),
        ({"thread": 1, "source": "web"}, {"messages": [*AGENT, {"type": "ai", "content": "Ann"}]}),
    ],
)
def test_the_usual_shapes_of_a_row_are_read(inputs, outputs):
    row = read_row(inputs, outputs, None)
    assert (row.question, row.answer, row.passages) == ("Who?", "Ann", ["P"])


@pytest.mark.parametrize(
    ("inputs", "outputs", "reason"),
    [
        ({"context": "P"}, {"score": 3}, "no answer"),
        ({"context": "P"}, None, "no answer"),
        ({"context": "P"}, {"answer": None, "text": "P"}, "no answer"),
        ({"context": "P"}, {"messages": AGENT}, "no answer"),
        ({"context": "P"}, {"messages": AGENT[:2]}, "no answer"),
        ({"context": "P"}, {"role": "user", "content": "P"}, "no answer"),
        ({"context": [["P"], "Q"]}, "Ann", "a passage should"),
        ({"source": "https://example.com/faq"}, "Ann", "no retriever span"),
    ],
)
def test_what_cannot_be_read_is_never_scored(inputs, outputs, reason):
    found = Faithfulness("all_o")(inputs=inputs, outputs=outputs)
    assert found.value is None
    assert reason in found.error.error_message
