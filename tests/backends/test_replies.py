"""A reply's text and tokens, in each server's form."""

import pytest

from tests.backends.providers import checked, each


def raw(*values):
    return {"bytes": list(values)}


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        # OpenAI's `ChatCompletionTokenLogprob`: the `bytes` of a split character must be combined.
        ("東京", [("\\xe6\\x9d", -0.01, raw(230, 157)), ("\\xb1", -2, raw(177)), ("京", -3.01, raw(228, 186, 172))]),
        # `_correct_decoded_token` in vllm/v1/engine/logprobs.py gives it to the last of its tokens.
        ("東京\nQ", [("", -0.01, raw()), ("東", -2, raw(230, 157, 177)), ("京", -3.01), ("\n", -9), ("Q", -9)]),
        # A SentencePiece token that is decoded alone has lost its space, or shows its mark.
        ("Ann B C", [("Ann", -0.01), ("B", -2), ("C", -3.01), ("</s>", -9)]),
        ("Ann B C", [("▁Ann", -0.01), ("▁B", -2), ("▁C", -3.01)]),
    ],
)
def test_every_token_of_the_answer_counts_however_it_is_spelt(text, tokens):
    found = checked(each(text, logprobs=tokens))
    assert found.scores["sequence_nll"] == pytest.approx(5.02)
    assert found.scores["perplexity"] == pytest.approx(5.02 / 3)
    assert sum(word.surprise for word in found.words) == pytest.approx(5.02)


def test_an_answer_after_a_thought_is_not_looked_for_in_the_end_token():
    tokens = [("end", -9), ("</think>", -9), ("\n\n", -9), ("end", -1), ("<|im_end|>", -9)]
    assert checked(each("\n\nend", logprobs=tokens, reasoning="end")).scores["sequence_nll"] == 1


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Ann B", [("Ann", -1)]),
        # `process_token` in llama.cpp's tools/server/server-context.cpp keeps no incomplete token.
        ("東", [("東", -1, raw(230, 157, 177) | {"id": 7, "top_logprobs": [raw(177) | {"id": 7}]})]),
    ],
)
def test_log_probabilities_that_cover_only_part_of_the_answer_give_no_score(text, tokens):
    found = checked(each(text, logprobs=tokens))
    assert found.answer == text
    assert found.scores["sequence_nll"] is None


@pytest.mark.parametrize(
    ("ending", "reason"),
    [("content_filter", "filter"), ("error", "ends with error"), ("abort", "ends with abort")],
)
def test_a_fragment_is_not_scored(ending, reason):
    """OpenRouter's API reference, under "Finish Reason", has the first two. The last is vLLM's."""
    found = checked(each("The capital is", ending=ending))
    assert reason in found.unscored
    assert found.scores == {}


def test_content_that_is_a_list_gives_its_text_without_the_thought():
    """Mistral's `ThinkChunk` and `TextChunk`."""
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Eve?"}]}
    parts = [thought, {"type": "text", "text": "An"}, {"type": "text", "text": "n"}]
    assert checked(each(parts)).answer == "Ann"
