import pytest

from inside_ray.summarisers.modes import read_output


@pytest.mark.parametrize(
    ("mode", "output", "summary", "well_formed"),
    [
        ("plain", " A/B testing. ", "A/B testing.", None),
        ("tags", "Tom/W doesn't/O come/O. [EOS]/M", "Tom doesn't come.", True),
        ("tags", r"Y/O\/N/O [EOS]/O", "Y/N", True),
        ("tags", "Tom/W doesn't come/O. [EOS]/M", "Tom doesn't come.", False),
        ("tags", "Tom comes.", "Tom comes.", False),
        ("tags", "[EOS]/O", "", False),
        ("explain", "Tom/O. [EOS]/O", "Tom.", False),
        ("explain", "Tom/O. [EOS]/O\nExplanation: fine", "Tom.", True),
    ],
)
def test_the_summary_is_the_output_without_its_tags_however_well_formed(mode, output, summary, well_formed):
    written = read_output(mode, output, False)
    assert (written.summary, written.well_formed, written.output) == (summary, well_formed, output)
