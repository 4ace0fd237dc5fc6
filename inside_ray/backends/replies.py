"""What a choice of a chat completion holds: a text with its tokens, or why it has none."""

import codecs
import math
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from inside_ray.backends.base import Reply, Tokens
from inside_ray.records import REQUEST_FAILED, Unscored

NO_TEXT = "the reply has no text"
NULL = Unscored(f"{NO_TEXT}: its content is null")
ONLY_THOUGHT = Unscored(f"{NO_TEXT}: the model was still reasoning; see sampling.max_thought_tokens")
PLACEHOLDER = -9999.0  # OpenAI's for a token outside the likeliest 20, and vLLM's for minus infinity
# Servers have many words for an ending. Any but these leaves a fragment, such as `error` or `abort`.
_FINISHED = re.compile(r"^$|stop|eos|end|complete")
_CUT_OFF = re.compile(r"length|max_tokens")
_SPECIAL_TOKEN = re.compile(r"<.+>")
_SPACE_MARKS = str.maketrans("▁ĠĊ", "  \n")  # as tokenizers' vocabularies spell white space


def read_choice(choice: Any, has_hidden_thought: bool = False) -> Reply | Unscored:
    message = choice.message
    ending = str(choice.finish_reason or "").lower()
    cut_off = bool(_CUT_OFF.search(ending))
    if message.refusal:
        return Unscored(f"{NO_TEXT}: the model refused")
    if message.tool_calls or ending in ("tool_calls", "function_call"):
        return Unscored(f"{NO_TEXT}: the model called a tool")
    if ending == "content_filter":
        return Unscored("the provider's filter withheld the reply, or its end")
    if not (cut_off or _FINISHED.search(ending)):
        return Unscored(f"{REQUEST_FAILED}: the response is no whole reply, as it ends with {ending:.40}")

    # vLLM, SGLang, llama.cpp and Ollama give a thought a field, and Mistral a part of the content.
    thought = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    text = message.content
    if isinstance(text, list):
        thought = thought or any(part["type"] == "thinking" for part in text)
        text = "".join(part["text"] for part in text if part["type"] == "text")
    after_thought = bool(thought) or has_hidden_thought
    if text is None:
        return ONLY_THOUGHT if after_thought or cut_off else NULL
    if not text.strip() and (after_thought or (cut_off and not text)):
        return ONLY_THOUGHT
    if after_thought:
        text = text.lstrip()
    steps = getattr(choice.logprobs, "content", None) or ()
    return Reply(text, cut_off, _tokens(steps, text, after_thought), after_thought)


def _tokens(steps: Sequence[Any], text: str, after_thought: bool) -> Tokens:
    """They spell the text. Where the server's don't, one token of unknown probability does."""
    if not steps:
        return ()
    logprobs = list(map(_logprob, steps))
    names = [str(step.token) for step in steps]
    # A character that is split over tokens comes with the last of them.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    encoded = (step.bytes or str(step.token).encode(errors="replace") for step in steps)
    decoded = [decoder.decode(bytes(piece)) for piece in encoded]
    for pieces in (decoded, names, [name.translate(_SPACE_MARKS) for name in names]):
        if tokens := _aligned(pieces, logprobs, text, after_thought):
            return tokens
    return ((text, math.nan),)


def _logprob(step: Any) -> float:
    """Detectors that read an unknown one give no score."""
    if step.logprob is None or step.logprob <= PLACEHOLDER or _lacks_its_start(step):
        return math.nan
    return float(step.logprob)


def _lacks_its_start(step: Any) -> bool:
    """llama.cpp leaves out a token that ends inside a character, and gives the next its bytes."""
    if (token := getattr(step, "id", None)) is None:
        return False
    likeliest = {getattr(top, "id", None): top.bytes for top in step.top_logprobs or ()}
    own = likeliest.get(token)
    return bool(own and own != step.bytes and 0x80 <= own[0] < 0xC0)  # a continuation byte


def _aligned(pieces: list[str], logprobs: list[float], text: str, after_thought: bool) -> Tokens:
    """The text, cut where the pieces end. They may cover a thought too, and lack their spaces."""
    bare = ["".join(piece.split()) for piece in pieces]
    if _SPECIAL_TOKEN.fullmatch(bare[-1]) and not text.rstrip().endswith(bare[-1]):
        bare[-1] = ""
    letters = "".join(text.split())
    spelled = "".join(bare)
    start = spelled.rfind(letters) if after_thought else spelled.find(letters)
    if start < 0:
        return ()

    # Counted in the text's letters, a thought's pieces end at 0 or before.
    places = [at for at, letter in enumerate(text) if not letter.isspace()] + [len(text)]
    counts = accumulate(map(len, bare), initial=-start)
    tokens = []
    at = 0
    for piece, logprob, (before, after) in zip(pieces, logprobs, pairwise(counts), strict=True):
        is_gap = after_thought and piece.isspace()
        if after < 0 or (after == 0 and (before < 0 or is_gap)):
            continue
        count = min(after, len(letters))
        letters_end = places[count - 1] + 1 if after > before and count else at
        spaces = len(piece) - len(piece.rstrip())
        end = max(at, min(letters_end + spaces, places[count]))
        tokens.append((text[at:end], logprob))
        at = end
    return tuple(tokens)
