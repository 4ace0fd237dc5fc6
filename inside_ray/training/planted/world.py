"""A few made-up things of one kind, and a source on them: prose, a table, a record, a list or a chat."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

from inside_ray.training.planted.marked import capitalised, listed, wordings
from inside_ray.training.planted.values import Spellings, value_of

HAS = ("offers {v}", "includes {v}", "comes with {v}", "provides {v}", "supports {v}", "has {v}")
LACKS = ("does not offer {v}", "does not include {v}", "doesn't come with {v}", "does not allow {v}", "lacks {v}")


@dataclass(frozen=True)
class Thing:
    name: str
    values: dict[str, Spellings]  # by attribute
    has: list[str]
    lacks: list[str]


class World:
    def __init__(self, random: Random, *, attributes: int, extras: bool = False, counted: bool = False) -> None:
        """With `counted`, the first attribute is a number of something."""
        self._random = random
        kinds: Any = wordings("things")
        if counted:
            kinds = [kind for kind in kinds if any("unit" in own for own in kind["attributes"].values())]
        self.kind = random.choice(kinds)
        self.attributes: dict[str, Any] = self.kind["attributes"]
        labels = random.sample(sorted(self.attributes), len(self.attributes))
        if counted:
            labels.sort(key=lambda label: "unit" not in self.attributes[label])
        self.labels = labels[:attributes]
        self.unknown = labels[-1]  # the source says nothing of it
        self.unknown_extra, *extras_left = random.sample(self.kind["extras"], len(self.kind["extras"]))
        self.things: list[Thing] = []
        for name in random.sample(
            wordings("common")["names"], random.choice([2, 2, 3] if counted else [1, 2, 2, 2, 3])
        ):
            own = random.sample(extras_left, 4) if extras else []
            code = f"{name[:2].upper()}{random.randint(100, 999)}"
            name = self.kind["name"].format(code if self.kind.get("code") else name)
            values = {label: self.new_value(label) for label in self.labels}
            self.things.append(Thing(name, values, own[: random.randint(2, 3)], own[3:]))

    def new_value(self, label: str) -> Spellings:
        """One that no thing has."""
        taken = [thing.values.get(label) for thing in self.things]
        while (value := value_of(self._random, *self.attributes[label]["value"])) in taken:
            pass
        return value

    def predicate(self, label: str, value: str) -> str:
        return self._random.choice(self.attributes[label]["says"]).format(v=value)

    def passages(self) -> tuple[str, ...]:
        things = self._random.sample(self.things, len(self.things))
        forms = [self._prose] * 5 + [self._table, self._table, self._record, self._bullets, self._chat]
        return self._random.choice(forms)(things)

    def _predicates(self, thing: Thing) -> list[str]:
        random = self._random
        said = [self.predicate(label, random.choice(value)) for label, value in thing.values.items()]
        said += [random.choice(HAS).format(v=listed(thing.has))] if thing.has else []
        said += [random.choice(LACKS).format(v=listed(thing.lacks, "or"))] if thing.lacks else []
        return random.sample(said, len(said))

    def _prose(self, things: list[Thing]) -> tuple[str, ...]:
        random = self._random
        paragraphs = []
        for thing in things:
            first, *rest = self._predicates(thing)
            text = f"{capitalised(thing.name)} {first}"
            for predicate in rest:
                joint = random.choice(
                    [". It", ". It", f". {capitalised(thing.name)}", " and", f". The {self.kind['noun']}"]
                )
                text += f"{joint} {predicate}"
            paragraphs.append(text + ".")
        return tuple(paragraphs) if random.random() < 0.5 else (" ".join(paragraphs),)

    def _fields(self, thing: Thing) -> dict[str, Any]:
        fields: dict[str, Any] = {self.kind["noun"]: thing.name.removeprefix("the ")}
        fields |= {label: value[0] for label, value in thing.values.items()}
        return fields | ({"includes": thing.has, "not included": thing.lacks} if thing.has else {})

    def _table(self, things: list[Thing]) -> tuple[str, ...]:
        rows = [self._fields(thing) for thing in things]
        return (table(list(rows[0]), [[_cell(value) for value in row.values()] for row in rows]),)

    def _record(self, things: list[Thing]) -> tuple[str, ...]:
        rows = [{key.replace(" ", "_"): value for key, value in self._fields(thing).items()} for thing in things]
        return (json.dumps(rows[0] if len(rows) == 1 else self._random.choice([rows, {"results": rows}])),)

    def _bullets(self, things: list[Thing]) -> tuple[str, ...]:
        blocks = []
        for thing in things:
            items = [f"- {capitalised(key)}: {_cell(value)}" for key, value in list(self._fields(thing).items())[1:]]
            blocks.append("\n".join([f"## {capitalised(thing.name)}", *items]))
        return ("\n\n".join(blocks),)

    def _chat(self, things: list[Thing]) -> tuple[str, ...]:
        asker, agent = self._random.choice([("Customer", "Agent"), ("User", "Bot"), ("Human", "Assistant")])
        turns = []
        for thing in things:
            turns.append(
                f"{asker}: {self._random.choice(['What about', 'Tell me about', 'I am asking about'])} {thing.name}."
            )
            turns.append(f"{agent}: It {listed(self._predicates(thing))}.")
        return tuple(turns) if self._random.random() < 0.5 else ("\n".join(turns),)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def _cell(value: str | list[str]) -> str:
    return value if isinstance(value, str) else ", ".join(value)
