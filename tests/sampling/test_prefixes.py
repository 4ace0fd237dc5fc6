from hypothesis import given
from hypothesis import strategies as st

from inside_ray.sampling.prefixes import MOST_IDLE, PrefixCache


def test_a_roomy_cache_keeps_only_the_latest_unused_prefixes():
    cache, highest = PrefixCache(10 * MOST_IDLE), 0
    prompts = [[7, first, *range(98)] for first in range(2 * MOST_IDLE // 100)]
    for prompt in prompts:
        path, _ = cache.acquire(None, prompt)
        cache.release(path)
        highest = max(highest, *path)
    assert MOST_IDLE <= highest < MOST_IDLE + 100
    assert cache.available == cache.capacity
    assert [cache.acquire(None, prompt)[1] for prompt in (prompts[-1], prompts[0])] == [100, 1]


@given(
    st.lists(st.tuples(st.lists(st.integers(0, 1), max_size=6), st.booleans(), st.booleans()), max_size=25),
    st.integers(6, 20),
)
def test_a_known_slot_still_holds_its_prefix_and_costs_are_exact(steps, capacity):
    cache, holds, held = PrefixCache(capacity), {}, []
    for prompt, namespace, keep in steps:
        while cache.cost(namespace, prompt) > cache.available:
            cache.release(held.pop(0))
        expected = cache.available - cache.cost(namespace, prompt)
        slots, known = cache.acquire(namespace, prompt)
        prefixes = [(namespace, *prompt[: at + 1]) for at in range(len(prompt))]
        assert [holds[slot] for slot in slots[:known]] == prefixes[:known]
        assert not set(slots[known:]) & {slot for path in held for slot in path}
        holds |= dict(zip(slots, prefixes, strict=True))
        held.append(slots)
        assert cache.available == expected == capacity - len({slot for path in held for slot in path})
        if not keep:
            cache.release(held.pop())
