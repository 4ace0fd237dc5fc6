"""The prompted tagger's templates: what the model is asked, and how its reply is laid out and read."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from inside_ray.config.text import parse_yaml
from inside_ray.data.prompts import Message, fill
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.records import WORD_TAGS, Tag
from inside_ray.text.inline import EOS, lead_ins, read_inline, tags_in_reply
from inside_ray.text.words import WORD

TEMPLATE_VERSION = "1"
LADDER = ("1", "2", "3", "6", "8", "9")  # numbered as in Vakharia et al.
_FOLDER = Path(__file__).with_name("prompts")


class Shot(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    dialogue: str
    tagged: str
    explanation: str = ""

    @field_validator("tagged")
    @classmethod
    def _is_inline(cls, tagged: str) -> str:
        read_inline(tagged)
        return tagged


class Template(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    instructions: str
    reply: Literal["separate", "inline", "two_steps"]
    examples: tuple[Shot, ...] = ()
    examples_as_turns: bool = True
    explain: bool = False
    request: str = "Dialogue:\n{dialogue}\n\nSummary: {summary}"

    @field_validator("request")
    @classmethod
    def _has_fields(cls, request: str) -> str:
        if "{dialogue}" not in request or "{summary}" not in request:
            raise ValueError("it needs {dialogue} and {summary}")
        return request

    def lead_ins(self, text: str) -> list[str]:
        """The reply, cut just before each tag."""
        pieces = lead_ins(text)
        if self.reply == "separate":
            return ["Tags: ", *[" "] * (len(pieces) - 1)]
        if self.reply == "two_steps":
            pieces[0] = f"Words: {pieces[0]}"
            pieces[-1] = pieces[-1].removesuffix(f" {EOS}/") + f"\nMissing information: {EOS}/"
        return pieces

    def messages(self, source: str, text: str) -> list[Message]:
        turns = []
        for shot in self.examples:
            example, tags = read_inline(shot.tagged)
            reply = "".join(piece + tag for piece, tag in zip(self.lead_ins(example), tags, strict=True))
            reply += f"\nExplanation: {shot.explanation}" if self.explain else ""
            turns.append(("user", fill(self.request, dialogue=shot.dialogue.strip(), summary=example)))
            turns.append(("assistant", reply))
        turns.append(("user", fill(self.request, dialogue=source, summary=text)))
        if not self.examples_as_turns:
            turns = [("user", "\n\n".join(content for _, content in turns))]
        turns.insert(0, ("system", self.instructions.strip()))
        return [{"role": role, "content": content} for role, content in turns]

    def read_reply(self, reply: str, text: str) -> list[Tag]:
        """Raises ValueError unless each word, and [EOS], has a tag."""
        if self.reply != "separate":
            return tags_in_reply(reply, text)
        names = re.sub(r"^\s*Tags:", "", reply).replace(",", " ").split()
        words = WORD.findall(text)
        if len(names) != len(words) + 1:
            raise ValueError(f"{len(names)} tags for {len(words)} words and {EOS}")
        if names[-1] not in (Tag.O, Tag.M) or not set(names[:-1]) <= set(WORD_TAGS):
            raise ValueError("it has an unknown or misplaced tag")
        return list(map(Tag, names))


def read_template(name: str) -> Template:
    """A rung of the ladder, or a file. `examples` may be a count, to take from the built-in ones."""
    path = _FOLDER / f"{name}.yaml" if name in LADDER else Path(name)
    if not path.is_file():
        raise InsideRayError(f"tagger.prompt={name} is neither a file nor one of {', '.join(LADDER)}")
    try:
        fields = dict(parse_yaml(path.read_text(encoding="utf-8-sig")))
        check_version(str(path), fields.pop("format_version", TEMPLATE_VERSION), TEMPLATE_VERSION)
        if isinstance(count := fields.get("examples"), str):
            fields["examples"] = parse_yaml((_FOLDER / "examples.yaml").read_text(encoding="utf-8"))[: int(count)]
        return Template.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InsideRayError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error
    except (OSError, ValueError, TypeError) as error:
        raise InsideRayError(f"cannot read the template {path}: {first_line(error)}") from error
