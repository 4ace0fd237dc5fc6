"""Made-up chats, and sentences of their summaries: right, and with another person, thing, time or outcome."""

import re
from random import Random

from inside_ray.training.planted.marked import CONTRADICTED, RIGHT, Planted, marked, wordings

_SLOTS = ("thing", "food", "place", "day", "time", "event")
_CHOICE = re.compile(r"\[(.*?)\|(.*?)\]")
_SLOT = re.compile(r"\{(\w+)\}")


def planted_chat(random: Random) -> Planted:
    words = wordings("chats")
    people = random.sample(wordings("common")["first_names"], 3)
    if random.random() < 0.15:
        people[:2] = ["#Person1#", "#Person2#"]
    scenes = random.sample(words["scenes"], random.choice([1, 1, 2]))
    fillings = [_filling(random, people) for _ in scenes]
    turns = [
        f"{filling[turn[0]]}{turn[1:].format(**filling)}"
        for scene, filling in zip(scenes, fillings, strict=True)
        for turn in scene["turns"]
    ]
    at = random.randrange(len(scenes))
    filling = fillings[at]
    said = random.choice(scenes[at]["says"])
    right = _CHOICE.sub(r"\1", said)
    if _CHOICE.search(said) and random.random() < 0.35:
        wrong = _CHOICE.sub(marked(r"\2", CONTRADICTED), said)
    else:
        wrong = _with_other_slot(random, right)
    texts = marked(right, RIGHT).format(**filling), wrong.format(**filling)
    if random.random() < 0.2:  # as some summarisers write
        texts = texts[0].lower(), texts[1].lower()
    return Planted(("\n".join(turns),), None, texts)


def _filling(random: Random, people: list[str]) -> dict[str, str]:
    filling = dict(zip("ABC", [*random.sample(people[:2], 2), people[2]], strict=True))
    for slot in _SLOTS:
        filling[slot], filling[f"{slot}2"] = random.sample(wordings("chats")[slot], 2)
    return filling


def _with_other_slot(random: Random, sentence: str) -> str:
    slots = _SLOT.findall(sentence)
    slot = random.choice(slots)
    if slot not in "ABC":
        swaps = {slot: slot[:-1] if slot.endswith("2") else f"{slot}2"}
    else:
        # Two people who do a thing together may change places.
        together = [name for pair in re.findall(r"\{(\w)\} and \{(\w)\}", sentence) if slot in pair for name in pair]
        other = random.choice([name for name in "ABC" if name != slot and name not in together])
        swaps = {slot: other, other: slot}
    return _SLOT.sub(lambda own: marked(f"{{{swaps[own[1]]}}}", CONTRADICTED) if own[1] in swaps else own[0], sentence)
