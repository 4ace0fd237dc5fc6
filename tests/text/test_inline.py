from inside_ray.text.inline import tags_in_reply


def test_a_long_run_with_no_tag_is_read_once():
    """Were the time to grow with the square, this would take hours."""
    assert tags_in_reply(f"Tom/W {'-' * 1_000_000} left/O [EOS]/M", "Tom left") == ["W", "O", "M"]
