"""Made-up JSON records, and sentences about them: faithful paraphrases, and ones with a planted error."""

import json
from random import Random
from typing import Any

from inside_ray.text.people import WEEKDAYS
from inside_ray.training.planted.marked import RIGHT, UNSUPPORTED, Planted, listed, marked, wordings

Said = tuple[str, bool]  # with its wrong words in ⟦ ⟧, and whether the record contradicts them


def planted_record(random: Random) -> Planted:
    listing = _Listing(wordings("records"), random)
    topics = [listing.place, listing.rating, listing.closing, *[listing.hours, listing.opinion] * 2]
    say = random.choice(topics + [listing.features] * 4)
    state = random.getstate()
    right, _ = say(False)
    random.setstate(state)  # so that the two differ in little else
    wrong, contradicted = say(True)
    if not contradicted:
        wrong = wrong.translate(str.maketrans("⟦⟧", UNSUPPORTED))
    return Planted((listing.as_json(),), None, (marked(right, RIGHT), wrong))


class _Listing:
    def __init__(self, words: dict[str, Any], random: Random) -> None:
        self._words, self._random = words, random
        self._kind = kind = random.choice(words["kinds"])
        self._name = f"{random.choice(words['names'])} {kind['noun'].title()}"
        self._street, self._town = (
            f"{random.randrange(2, 900)} {random.choice(words['streets'])}",
            random.choice(words["towns"]),
        )
        keys = random.sample(sorted(kind["features"]), 7)
        self._has = dict(zip(keys, [True, False, None, *random.choices([True, True, False, None], k=4)], strict=True))
        usual = random.randrange(6, 12), random.randrange(15, 23)
        late = usual[0] + random.choice([0, 0, 1, 2]), usual[1] + random.choice([-1, 0, 1, 1])
        self._hours = {
            day.title(): usual if at < 5 else late for at, day in enumerate(WEEKDAYS[: random.choice([5, 6, 7, 7])])
        }
        self._stars = random.choice([2.5, 3.0, 3.5, 4.0, 4.5])
        topics = random.sample(sorted(words["opinions"]), 6)
        self._liked = {topic: random.random() < self._stars / 5 for topic in topics}
        self._reviews = [" ".join(self._quote(topic) for topic in topics[at : at + 2]) for at in range(0, 6, 2)]
        self._flat, self._order = random.random() < 0.3, random.sample(keys, len(keys))

    def _quote(self, topic: str) -> str:
        return self._random.choice(self._words["opinions"][topic]["good" if self._liked[topic] else "bad"]["review"])

    def as_json(self) -> str:
        features = {key: self._has[key] for key in self._order}
        reviews = [{"stars": round(self._stars), "text": text} for text in self._reviews]
        return json.dumps(
            {"name": self._name, "address": self._street, "town": self._town, "type": self._kind["noun"]}
            | {"opening_hours": {day: f"{opens}:00-{shuts}:00" for day, (opens, shuts) in self._hours.items()}}
            | (features if self._flat else {"features": features})
            | {"rating": self._stars, "reviews": reviews}
        )

    def _fill(self, frame: str, **values: str) -> str:
        subject = self._random.choice([self._name, "It", *[f"The {self._kind['noun']}"] * 2])
        return self._random.choice(self._words["frames"][frame]).format(
            It=subject, name=self._name, noun=self._kind["noun"], **values
        )

    def place(self, wrong: bool) -> Said:
        if wrong and self._random.random() < 0.6:
            invented = self._random.choice(self._words["inventions"])
            return self._fill("place", street=self._street, town=self._town)[:-1] + f", ⟦{invented}⟧.", False
        town = f"⟦{self._other(self._words['towns'], self._town)}⟧" if wrong else self._town
        return self._fill("place", street=self._street, town=town), True

    def features(self, wrong: bool) -> Said:
        """A feature that is null or absent is unknown: the record says neither that it is there nor that it is not."""
        random, phrases = self._random, self._kind["features"]
        said = {value: [key for key in self._has if self._has[key] is value] for value in (True, False)}
        said = {value: random.sample(keys, random.randint(1, min(3, len(keys)))) for value, keys in said.items()}
        lists = {value: [random.choice(phrases[key]) for key in keys] for value, keys in said.items()}
        frame = random.choice(["has", "has", "lacks", "both"])
        side = {"has": True, "lacks": False}.get(frame, random.random() < 0.5)
        conflict = False
        if wrong:
            key = random.choice(
                [key for key in phrases if self._has.get(key) is not side and key not in said[not side]]
            )
            conflict = self._has.get(key) is not None
            lists[side][random.randrange(len(lists[side]))] = f"⟦{random.choice(phrases[key])}⟧"
        return self._fill(frame, has=listed(lists[True], "and"), lacks=listed(lists[False], "or")), conflict

    def hours(self, wrong: bool) -> Said:
        random, days = self._random, list(self._hours)
        if random.random() < 0.2:
            every = len(days) == 7
            span = (
                random.choice(["seven days a week", "every day"])
                if every != wrong
                else f"from Monday to {days[4 if every else -1]} only"
            )
            return self._fill("days", days=f"⟦{span}⟧" if wrong else span), True
        named, day = random.choice(
            [("on weekdays", days[0]), ("from Monday to Friday", days[0]), (f"on {days[-1]}s", days[-1])]
        )
        full = random.random() < 0.5
        times = [_clock(hour, full) for hour in self._hours[day]]
        if wrong and len(set(self._hours.values())) > 1 and random.random() < 0.4:
            named = f"⟦from Monday to {days[-1]}⟧"
        elif wrong:
            at = random.randrange(2)
            times[at] = f"⟦{_clock(self._hours[day][at] + random.choice([-2, -1, 1, 2]), full)}⟧"
        return self._fill("hours", days=named, opens=times[0], shuts=times[1]), True

    def rating(self, wrong: bool) -> Said:
        stars = f"⟦{self._other([2.0, 3.0, 3.5, 4.0, 4.5, 5.0], self._stars):g}⟧" if wrong else f"{self._stars:g}"
        return self._fill("rating", stars=stars), True

    def opinion(self, wrong: bool) -> Said:
        random, opinions = self._random, self._words["opinions"]
        liked = random.choice(list(self._liked.values()))
        mood, topics = "good" if liked else "bad", [topic for topic in self._liked if self._liked[topic] is liked]
        said = [
            random.choice(opinions[topic][mood]["summary"])
            for topic in random.sample(topics, min(len(topics), random.randint(1, 3)))
        ]
        topic = random.choice([topic for topic in opinions if topic not in topics])
        if wrong:
            said[random.randrange(len(said))] = f"⟦{random.choice(opinions[topic][mood]['summary'])}⟧"
        return self._fill(mood, things=listed(said, "and")), topic in self._liked

    def closing(self, wrong: bool) -> Said:
        """What writers add, and people let pass."""
        moods = set(self._liked.values())
        return self._fill("mixed" if len(moods) > 1 else "praised" if True in moods else "blamed"), False

    def _other(self, choices: list[Any], own: Any) -> Any:
        return self._random.choice([choice for choice in choices if choice != own])


def _clock(hour: int, full: bool) -> str:
    return f"{(hour - 1) % 12 + 1}{':00' * full} {'PM' if 12 <= hour < 24 else 'AM'}"
