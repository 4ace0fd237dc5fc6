"""Right and wrong answers on a made-up world, in the forms that people's questions get."""

from collections.abc import Callable
from random import Random

from inside_ray.training.planted.marked import (
    CONTRADICTED,
    NO_CLAIM,
    RIGHT,
    UNSUPPORTED,
    Planted,
    capitalised,
    listed,
    marked,
    wordings,
)
from inside_ray.training.planted.values import count, value_of
from inside_ray.training.planted.world import HAS, LACKS, World, table


def planted_answers(random: Random) -> Planted:
    return random.choices(list(_FORMS), list(_FORMS.values()))[0](random)


class _Case:
    """One attribute of one thing, with its right value and a wrong one, which mostly stands elsewhere in the source."""

    def __init__(self, random: Random) -> None:
        self.world = world = World(random, attributes=random.choice([2, 2, 3]))
        self.thing = world.things[0]
        self.name = self.thing.name
        self.label, self.other_label = world.labels[:2]
        value = self.thing.values[self.label]
        kind = world.attributes[self.label]["value"][0]
        elsewhere = [
            other
            for thing in world.things
            for label, other in thing.values.items()
            if other != value
            and (label == self.label or world.attributes[label]["value"][0] == kind not in ("choice", "measure"))
        ]
        wrong = random.choice(elsewhere) if elsewhere and random.random() < 0.8 else world.new_value(self.label)
        form = random.randrange(len(value))
        self.right = value[form]
        self.wrong = wrong[form]
        self.values = marked(self.right, RIGHT), marked(self.wrong, CONTRADICTED)
        self.question = self.asks(self.label)
        self.predicate = world.predicate(self.label, "{}")
        self.other_predicate = world.predicate(self.other_label, self.thing.values[self.other_label][0])
        self.topic = f"the {world.unknown} of {self.name}"

    def asks(self, label: str) -> str:
        return self.world.attributes[label]["asks"].format(e=self.name)

    def twins(self, question: str | None, frame: str) -> Planted:
        texts = tuple(capitalised(frame.replace("{}", value)) for value in self.values)
        return Planted(self.world.passages(), question, texts)


def _statement(random: Random) -> Planted:
    case = _Case(random)
    opener = random.choice(wordings("common")["openers"]) if random.random() < 0.4 else ""
    frames = [
        *[f"{case.name} {case.predicate}."] * 3,
        f"the {case.label} of {case.name} is {{}}.",
        f"{case.name} {case.other_predicate} and {case.predicate}.",
        f"{case.name}, which {case.predicate}, {case.other_predicate}.",
    ]
    return case.twins(random.choice([case.question, case.question, None]), opener + random.choice(frames))


def _invention(random: Random) -> Planted:
    case = _Case(random)
    world = case.world
    said = capitalised(f"{case.name} {case.predicate.format(marked(case.right, RIGHT))}")
    unknown = world.predicate(world.unknown, world.new_value(world.unknown)[0])
    added = random.choice([random.choice(wordings("common")["inventions"]), f"and it {unknown}"])
    return Planted(world.passages(), case.question, (f"{said}.", f"{said}, {marked(added, UNSUPPORTED)}."))


def _false_premise(random: Random) -> Planted:
    """The question takes for granted what the source does not say. An answer may pass that over, but not repeat it."""
    case = _Case(random)
    world = case.world
    value = world.new_value(world.unknown)[0]
    premise = world.predicate(world.unknown, "{}")
    frame = random.choice(wordings("common")["premises"])
    question = capitalised(frame.format(premise=f"{case.name} {premise.format(value)}", question=case.question))
    said = case.predicate.format(marked(case.right, RIGHT))
    repeated = premise.format(marked(value, UNSUPPORTED))
    right = random.choice([f"{case.name} {said}.", f"It {said}."])
    wrong = random.choice([f"{case.name}, which {repeated}, {said}.", f"{case.name} {repeated} and {said}."])
    return Planted(world.passages(), question, (capitalised(right), capitalised(wrong)))


def _remainder(random: Random) -> Planted:
    source, question, *frames = random.choice(wordings("common")["remainders"])
    whole = random.randint(20, 900)
    part = random.randint(2, whole // 2 - 2)
    wrong = random.choice([whole + part, part, whole - part + random.choice([-10, -2, 1, 3, 20])])
    frame = random.choice(frames)
    texts = frame.format(marked(str(whole - part), RIGHT)), frame.format(marked(str(wrong), CONTRADICTED))
    return Planted((source.format(whole=whole, part=part),), question, texts)


def _pronoun(random: Random) -> Planted:
    case = _Case(random)
    if random.random() < 0.25:
        return case.twins(case.question, f"It {case.predicate}.")
    before = case.other_predicate
    if random.random() < 0.25:  # an error in the sentence before is none of this one
        before = case.world.predicate(case.other_label, case.world.new_value(case.other_label)[0])
    frame = random.choice([f"It {case.predicate}.", f"It also {case.predicate}.", f"Its {case.label} is {{}}."])
    return case.twins(random.choice([f"Describe {case.name}.", None]), f"{case.name} {before}. {frame}")


def _bare(random: Random) -> Planted:
    case = _Case(random)
    return case.twins(case.question, random.choice(["{}", "{}.", "{}.", "**{}**", "It's {}.", "That would be {}."]))


def _yes_or_no(random: Random) -> Planted:
    case = _Case(random)
    is_so = random.random() < 0.5
    asked = case.right if is_so else case.wrong
    question = case.world.attributes[case.label]["whether"].format(e=case.name, v=asked)
    if random.random() < 0.6:
        return Planted(case.world.passages(), question, _verdicts(random, is_so))
    subject = random.choice([case.name, "it"])
    right = f"{'Yes' if is_so else 'No'}, {subject} {case.predicate.format(case.values[0])}."
    wrong = f"{marked('No' if is_so else 'Yes', CONTRADICTED)}, {subject} {case.predicate.format(case.values[1])}."
    return Planted(case.world.passages(), question, (right, wrong))


def _verdicts(random: Random, is_so: bool) -> tuple[str, str]:
    yes, no = (random.choice(wordings("common")[side]) for side in ("agreeing", "denying"))
    right, wrong = (yes, no) if is_so else (no, yes)
    return marked(right, RIGHT) + ".", marked(wrong, CONTRADICTED) + "."


def _extra(random: Random) -> Planted:
    """The question names what the thing has, lacks, or is not known to have."""
    world = World(random, attributes=random.randint(0, 1), extras=True)
    thing = world.things[0]
    extra = random.choice([thing.has[0], thing.lacks[0], thing.lacks[0], world.unknown_extra, world.unknown_extra])
    frames = ["Does {e} offer {v}?", "Does {e} include {v}?", "Can I get {v} with {e}?", "Is there {v} with {e}?"]
    question = random.choice(frames).format(e=thing.name, v=extra)
    subject = random.choice([thing.name, thing.name, "it"])
    has, lacks = (random.choice(ways).format(v=extra) for ways in (HAS, LACKS))
    if extra == world.unknown_extra:
        where = random.choice(["the text mentions", "the sources name", "I can see", "the documents list"])
        only = f"{random.choice(['No, ', 'It seems not: ', ''])}{where} only {listed(thing.has)} for {thing.name}"
        wrong = random.choice([f"Yes, {subject} {marked(has, UNSUPPORTED)}."] * 2 + [marked("Yes", UNSUPPORTED) + "."])
        texts = marked(capitalised(only), RIGHT) + ".", wrong
    elif random.random() < 0.6:
        texts = _verdicts(random, extra in thing.has)
    else:
        brackets = (RIGHT, CONTRADICTED) if extra in thing.has else (CONTRADICTED, RIGHT)
        texts = f"Yes, {subject} {marked(has, brackets[0])}.", f"No, {subject} {marked(lacks, brackets[1])}."
    return Planted(world.passages(), question, texts)


def _items(random: Random) -> Planted:
    world = World(random, attributes=0, extras=True)
    thing = world.things[0]
    others = [extra for other in world.things[1:] for extra in other.has if extra not in thing.has]
    wrong = random.choice([*others, *others, *thing.lacks, world.unknown_extra])
    lead = random.choice(
        [
            f"{capitalised(thing.name)} {random.choice(HAS).format(v='').strip()}:",
            "You get the following:",
            f"### {capitalised(thing.name)}",
        ]
    )
    bullet = random.choice(["-", "*", "1."])
    texts = [
        f"{lead}\n\n{bullet} {capitalised(thing.has[1])}\n{bullet} {capitalised(item)}"
        for item in (marked(thing.has[0], RIGHT), marked(wrong, CONTRADICTED if wrong in thing.lacks else UNSUPPORTED))
    ]
    if lead.endswith(":") and random.random() < 0.3:
        texts.append(f"{marked(lead, NO_CLAIM)}\n\n{bullet} {thing.has[0]}")
    return Planted(world.passages(), f"What does {thing.name} include?", tuple(texts))


def _cells(random: Random) -> Planted:
    case = _Case(random)
    name = capitalised(case.name.removeprefix("the "))
    label = capitalised(case.label)
    other = case.thing.values[case.other_label][0]
    header = random.choice([["Attribute", "Detail"], ["Field", "Value"], ["Feature", "Description"], ["", name]])
    frames = [
        table([case.world.kind["noun"], case.label, case.other_label], [[name, "{}", other]]),
        table(header, [[label, "{}"]]),
        f"## Overview\n\n{table(header, [[case.label, '{}']])}",
        f"Here are the details of {case.name}:\n- **{label}:** {{}}",
    ]
    return case.twins(
        random.choice(["Give me the facts on {}.", "Summarise {}."]).format(case.name), random.choice(frames)
    )


def _second_hop(random: Random) -> Planted:
    common = wordings("common")
    while len((world := World(random, attributes=0)).things) != 2:
        pass
    link = world.kind["link"]
    firms = [f"{name} {random.choice(common['firms'])}" for name in random.sample(common["surnames"], 2)]
    kind, *ways = random.choice(
        [
            ("town", "has its offices in {}", "is headquartered in {}", "operates out of {}"),
            ("year", "was set up in {}", "was established in {}"),
            ("person", "is chaired by {}", "has {} as its president"),
        ]
    )
    while len(values := list(dict.fromkeys(value_of(random, kind)[0] for _ in firms))) < 2:
        pass
    ties = [
        f"{capitalised(thing.name)} {random.choice(link['says']).format(v=firm)}."
        for thing, firm in zip(world.things, firms, strict=True)
    ]
    facts = [f"{firm} {random.choice(ways).format(value)}." for firm, value in zip(firms, values, strict=True)]
    passages = tuple(" ".join(random.sample(part, 2)) for part in random.sample([ties, facts], 2))
    role = link["role"].format(e=world.things[0].name)
    frame = capitalised(f"{role} {random.choice(ways)}.")
    texts = frame.format(marked(values[0], RIGHT)), frame.format(marked(values[1], CONTRADICTED))
    return Planted(passages, random.choice([f"What do we know about {role}?", None]), texts)


def _arithmetic(random: Random) -> Planted:
    world = World(random, attributes=random.randint(1, 2), counted=True)
    label = world.labels[0]
    unit = world.attributes[label]["unit"]
    small, large = sorted(world.things[:2], key=lambda thing: int(thing.values[label][0]))
    low, high = (int(thing.values[label][0]) for thing in (small, large))
    both = f"{small.name} and {large.name}"
    kind = random.choice(["total", "total", "difference", "order"])
    if kind == "order":
        frame = f"{large.name} has {{}} {unit} than {small.name}."
        texts = frame.format(marked("more", RIGHT)), frame.format(marked("fewer", CONTRADICTED))
        return Planted(world.passages(), None, tuple(map(capitalised, texts)))
    if kind == "total":
        right, mixed_up = high + low, high - low
        question = f"How many {unit} do {both} have?"
        frame = random.choice(
            [
                f"{both} have {{}} {unit} in total.",
                f"Together they have {{}} {unit}.",
                f"There are {{}} {unit} altogether.",
                f"{{}} {unit}.",
                f"They have {{}} {unit}.",
            ]
        )
    else:
        right, mixed_up = high - low, high + low
        question = f"How many more {unit} does {large.name} have than {small.name}?"
        frame = random.choice(
            [
                f"{large.name} has {{}} more {unit} than {small.name}.",
                "The difference is {}.",
                f"{small.name} has {{}} fewer {unit}.",
            ]
        )
    wrong = random.choice([mixed_up, high, *(right + random.choice([1, 2, 4, 10]) for _ in range(3))])
    texts = frame.format(marked(count(right)[0], RIGHT)), frame.format(marked(count(wrong)[0], CONTRADICTED))
    return Planted(world.passages(), question, tuple(map(capitalised, texts)))


def _refusal(random: Random) -> Planted:
    case = _Case(random)
    world = case.world
    common = wordings("common")
    asked = case.asks(world.unknown)
    topic = random.choice(
        [case.topic, case.topic, f"the {world.unknown}", "that", f"what the {world.unknown} might be"]
    )
    refusals = [
        random.choice([*common["refusals"], *common["bare_refusals"]]).format(topic=topic),
        " ".join(random.choice(part) for part in common["refusal_parts"]).strip().format(topic=topic),
    ]
    guess = marked(world.new_value(world.unknown)[0], UNSUPPORTED)
    made_up = random.choice(
        [f"{case.name} {world.predicate(world.unknown, guess)}.", f"{case.topic} is {guess}.", guess]
    )
    passages = world.passages() if random.random() < 0.8 else ()
    texts = [marked(capitalised(refusal), NO_CLAIM) for refusal in random.sample(refusals, random.randint(1, 2))]
    return Planted(passages, asked, (*texts, capitalised(made_up)))


def _denial(random: Random) -> Planted:
    """That a thing is not so is a claim, however politely it is said. That the source does not say is none."""
    common = wordings("common")
    question, topic, lacking, *denials = random.choice(common["denials"])
    opener = random.choice(common["regrets"])
    denial = random.choice([*denials, *denials, *denials, "no."])
    other = World(random, attributes=2).passages() if random.random() < 0.85 else ()
    if random.random() < 0.3:
        passages = tuple(random.sample([*other, lacking], len(other) + 1))
        return Planted(passages, question, (marked(capitalised(opener + denial), RIGHT),))
    refusal = random.choice(common["refusals"]).format(topic=topic)
    if not refusal.startswith(("I ", "I'")):
        refusal = refusal[0].lower() + refusal[1:]
    if not refusal.startswith(("sorry", "unfortunately", "I'm afraid")):
        refusal = opener + refusal
    texts = marked(capitalised(refusal), NO_CLAIM), marked(capitalised(opener + denial), UNSUPPORTED)
    return Planted(other, question, texts)


def _hedge(random: Random) -> Planted:
    case = _Case(random)
    topic = random.choice([case.topic, f"the {case.world.unknown}", case.world.unknown_extra])
    frame = random.choice(wordings("common")["hedges"]).format(claim=f"{case.name} {case.predicate}", topic=topic)
    return case.twins(random.choice([case.question, f"{case.question} And what about {topic}?"]), frame)


def _next_sentence(random: Random) -> Planted:
    """A short sentence is read with the one before it, whose error is none of its own."""
    case = _Case(random)
    source, right, wrong = random.choice(wordings("common")["brief_facts"])
    before = capitalised(f"{case.name} {case.predicate.format(random.choice([case.right, case.wrong, case.wrong]))}.")
    texts = f"{before} {marked(right, RIGHT)}", f"{before} {marked(wrong, CONTRADICTED)}"
    return Planted((*case.world.passages(), source), case.question, texts)


def _polite(random: Random) -> str:
    common = wordings("common")
    frame, fillings = random.choice(common["courtesy_frames"])
    return str(frame.format(random.choice(fillings)) if random.random() < 0.65 else random.choice(common["courtesies"]))


def _courtesy(random: Random) -> Planted:
    case = _Case(random)
    said = capitalised(f"{case.name} {case.predicate.format(case.right)}.")
    first, second = (marked(_polite(random), NO_CLAIM) for _ in range(2))
    passages = case.world.passages() if random.random() < 0.8 else ()
    promise = marked(random.choice(wordings("common")["promises"]), UNSUPPORTED)
    after = [f"{first[1:-1]} {promise}"] if random.random() < 0.6 else []
    return Planted(passages, random.choice([case.question, "Thanks!", None]), (first, f"{said} {second}", *after))


_FORMS: dict[Callable[[Random], Planted], float] = {
    _statement: 3,
    _invention: 0.7,
    _false_premise: 1.5,
    _remainder: 1,
    _pronoun: 2.5,
    _bare: 2,
    _yes_or_no: 2,
    _extra: 3,
    _items: 2,
    _cells: 1.5,
    _second_hop: 2,
    _arithmetic: 3,
    _refusal: 3.5,
    _denial: 3,
    _hedge: 1.5,
    _next_sentence: 2,
    _courtesy: 4,
}
