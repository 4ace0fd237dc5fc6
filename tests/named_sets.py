"""Made-up rows in the layouts of the public sets, and a hub that has them."""

from inside_ray.data import sources
from inside_ray.data.record import Record

SOURCE = "The mill opened in 1850, and closed in 1901."
RIGHT = "The mill opened in 1850."
WRONG = "The mill opened in 1950."
FAITHBENCH = {"source": SOURCE, "summary": WRONG, "LLM": "a/b", "worst-label": "Unwanted", "best-label": "Benign"}
# By path and config, as the sets' own loaders name them.
HUB = {
    ("openai/gsm8k", "main"): [{"question": "What is 6 times 7?", "answer": "6 * 7 = <<6*7=42>>42\n#### 42"}],
    ("cais/mmlu", "all"): [{"question": "Which?", "subject": "logic", "choices": ["w", "x", "y", "z"], "answer": 1}],
    ("basicv8vc/SimpleQA", None): [{"metadata": "{'topic': 'Art'}", "problem": "Who?", "answer": "Ann"}],
    ("pminervini/HaluEval", "qa"): [
        {"knowledge": SOURCE, "question": "When?", "right_answer": RIGHT, "hallucinated_answer": WRONG}
    ],
    ("pminervini/HaluEval", "dialogue"): [
        {
            "knowledge": SOURCE,
            "dialogue_history": "[Human]: Tell me of the mill.",
            "right_response": RIGHT,
            "hallucinated_response": WRONG,
        }
    ],
    ("pminervini/HaluEval", "summarization"): [
        {"document": SOURCE, "right_summary": RIGHT, "hallucinated_summary": WRONG}
    ],
    ("lytang/LLM-AggreFact", None): [
        {"dataset": name, "doc": SOURCE, "claim": claim, "label": int(claim == RIGHT), "contamination_identifier": "x"}
        for name, claims in {"Wice": [RIGHT, WRONG], "Reveal": [RIGHT, WRONG, SOURCE]}.items()
        for claim in claims
    ],
    ("csv", None): [FAITHBENCH, FAITHBENCH | {"summary": RIGHT, "worst-label": "Benign"}],
    ("wandb/RAGTruth-processed", None): [
        {"query": "Sum up", "context": SOURCE, "output": text, "task_type": "Summary", "hallucination_labels": labels}
        for text, labels in {RIGHT: "[]", WRONG: '[{"start": 19, "end": 23}]'}.items()
    ],
}


def use_hub(monkeypatch, rows=HUB):
    def records(hub, split):
        return (Record.of(hub.path, row.items()) for row in rows[hub.path, hub.config])

    monkeypatch.setattr(sources, "_hub_records", records)
