"""How reasoning models set a thought apart from their answer."""

from dataclasses import dataclass

from inside_ray.records import Unscored


@dataclass(frozen=True)
class ThoughtMarks:
    opening: str
    closing: str
    gap: str = ""  # what the model's template puts between that and the answer


_THINK = ThoughtMarks("<think>", "</think>", "\n\n")  # Qwen 3, DeepSeek-R1, SmolLM3
_CHANNELS = ThoughtMarks("<|channel|>", "<|channel|>final<|message|>")  # gpt-oss
MARKS = (_THINK, _CHANNELS, ThoughtMarks("[THINK]", "[/THINK]"))  # the last is Mistral's
SWITCHES = ("enable_thinking", "thinking")  # the names that chat templates know it by


def opened_by_reply(reply: str) -> ThoughtMarks | None:
    return next((marks for marks in MARKS if reply.lstrip().startswith(marks.opening)), None)


def closed_by_reply(reply: str) -> ThoughtMarks | None:
    return next((marks for marks in MARKS if marks.closing in reply), None)


def opened_by_prompt(prompt: str) -> ThoughtMarks | None:
    return next((marks for marks in MARKS if prompt.rstrip().endswith(marks.opening)), None)


def endless_thought(most_tokens: int) -> Unscored:
    return Unscored(f"the model's thought did not end in {most_tokens} tokens; see sampling.max_thought_tokens")


def without_thought(prompt: str) -> str:
    """Some templates have no switch. Their prompt is led on to where the answer begins."""
    if prompt.endswith("<|start|>assistant"):
        return prompt + _CHANNELS.closing
    marks = opened_by_prompt(prompt)
    return prompt + marks.closing + marks.gap if marks else prompt
