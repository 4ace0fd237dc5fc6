"""What an endpoint's choice of a chat completion holds: a text with its tokens, or a reason why it has none."""

import math
from itertools import accumulate
from typing import Any

from inside_ray.backends.base import Reply
from inside_ray.records import Unscored

NO_TEXT = "the reply has no text"
ONLY_THOUGHT = Unscored(f"{NO_TEXT}: the model was still reasoning; see sampling.max_thought_tokens")
PLACEHOLDER = -9999.0  # OpenAI's log-probability for a token outside the likeliest 20, and vLLM's for minus infinity
Tokens = tuple[tuple[str, float], ...]


def read_choice(choice: Any) -> Reply | Unscored:
    message, ending = choice.message, choice.finish_reason
    # vLLM, SGLang, llama.cpp and Ollama set a thought apart. OpenAI hides it, and only runs out of tokens.
    thought = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    if not message.content:
        if message.refusal:
            return Unscored(f"{NO_TEXT}: the model refused")
        if message.tool_calls or ending in ("tool_calls", "function_call"):
            return Unscored(f"{NO_TEXT}: the model called a tool")
        if ending == "content_filter":
            return Unscored(f"{NO_TEXT}: the provider's filter withheld it")
        if thought or ending == "length":
            return ONLY_THOUGHT
        if message.content is None:
            return Unscored(f"{NO_TEXT}: its content is null")
    text = str(message.content)
    steps = getattr(choice.logprobs, "content", None) or ()
    tokens = tuple((str(step.token), _known(step.logprob)) for step in steps)
    return Reply(text, ending == "length", _after_thought(tokens, text) if thought else tokens)


def _known(logprob: float | None) -> float:
    """Detectors that read an unknown one give no score."""
    return math.nan if logprob is None or logprob <= PLACEHOLDER else float(logprob)


def _after_thought(tokens: Tokens, text: str) -> Tokens:
    """The log-probabilities may cover the thought too. None are kept if they do not spell the text."""
    start = "".join(token for token, _ in tokens).rfind(text)
    if start < 0:
        return ()
    ends = accumulate(len(token) for token, _ in tokens)
    return tuple(
        (token[max(0, start - end + len(token)) :], logprob)
        for (token, logprob), end in zip(tokens, ends, strict=True)
        if end > start
    )
