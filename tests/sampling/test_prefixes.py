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
