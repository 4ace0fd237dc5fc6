import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inside_ray.records import WORD_TAGS, Span, Tag
from inside_ray.text.inline import read_inline, tags_in_reply, write_inline
from inside_ray.text.sentences import find_sentences
from inside_ray.text.windows import windows
from inside_ray.text.words import find_words, gold_tags, spans_of_tags, tags_of_spans, tidy, tokens_of_words, word_key
from tests.tiny import CASES, read, tokenizer

BITS = [
    "Mara",
    "O",
    "W",
    "/",
    "\\",
    "[EOS]",
    "/M",
    " ",
    " ",
    "\n",
    ".",
    " ' ",
    " - ",
    "🍽️",
    "é",
    "東京",
    "7",
    "_",
    "\u0301",
    "कि",
]
TEXTS = st.lists(st.sampled_from(BITS), max_size=14).map("".join)


@st.composite
def tagged(draw):
    text = draw(TEXTS)
    return text, [draw(st.sampled_from(WORD_TAGS)) for _ in find_words(text)]


@given(tagged(), st.sampled_from([Tag.O, Tag.M]))
def test_inline_text_reads_back_as_it_was_written(case, final):
    text, tags = case
    assert read_inline(write_inline(text, [*tags, final])) == (text, [*tags, final])


def test_text_that_looks_like_tags_is_escaped():
    assert write_inline("O/W [EOS].", [Tag.O, Tag.C, Tag.O, Tag.M]) == r"O/O\/W/C \[EOS/O]. [EOS]/M"


@pytest.mark.parametrize("text", ["a/O", "a/O [EOS]/W", "a/M [EOS]/O", "a/Z [EOS]/O", "a b/O [EOS]/O"])
def test_malformed_inline_text_is_refused(text):
    with pytest.raises(ValueError):
        read_inline(text)


@given(tagged())
def test_tags_survive_the_way_through_spans(case):
    text, tags = case
    assert tags_of_spans(find_words(text), spans_of_tags(find_words(text), tags)) == tags


def test_a_word_is_wrong_if_a_span_touches_it_and_the_narrowest_span_names_the_error():
    spans = [Span(5, 6, Tag.W), Span(2, 9, Tag.N)]
    assert tags_of_spans(find_words("one two six ten"), spans) == ["N", "W", "N", "O"]


@given(TEXTS)
def test_each_word_gets_just_the_tokens_that_hold_some_of_it(text):
    words, offsets = find_words(text), tokenizer()(text, return_offsets_mapping=True).offset_mapping
    expected = [[at for at, span in enumerate(offsets) if set(range(*span)) & set(range(*word[1:]))] for word in words]
    assert tokens_of_words(words, offsets) == expected
    assert all(expected)


@given(TEXTS)
def test_tidying_and_cutting_into_sentences_keep_every_word(text):
    words = [word.text for word in find_words(text)]
    assert [word.text for word in find_words(tidy(text))] == words
    assert [word.text for a, b in find_sentences(text) for word in find_words(text[a:b])] == words


def test_tokenised_text_is_mended():
    assert tidy("Ann ' s at the dry - cleaner ' s , now .") == "Ann's at the dry-cleaner's, now."


@given(st.integers(0, 60), st.integers(1, 20))
def test_windows_cover_every_token(count, size):
    parts = windows(range(count), size)
    assert {token for part in parts for token in part} == set(range(count))
    assert max(map(len, parts)) <= size


@pytest.mark.parametrize(("name", "count"), [("sentences-latin.jsonl", 2), ("sentences-cjk.jsonl", 3)])
def test_sentences_end_at_no_abbreviation_and_in_any_script(name, count):
    assert len(find_sentences(json.loads((CASES / "answers" / name).read_bytes())["answer"])) == count


@pytest.mark.parametrize(
    "sentences",
    [
        ["Sie wurde am 27. Mai 1937 eröffnet.", "Im 19. Jahrhundert kostete sie 3 Mio. Mark bzw. Taler."],
        ["Er lebte im 4. und 3. Jh. v. Chr. in Rom.", "Er war 27.", "Dann ging er."],
        ["La Sra. Gómez vive en EE. UU. desde 1990.", "Tiene dos hijos."],
        ["Il est mort en 44 av. J.-C. à Rome.", "Il avait 55 ans."],
        ["डॉ. प्रसाद 1950 ई. में आए।", "वह राष्ट्रपति थे।"],
        ["I am 27.", "May is 30.", "Open the nav.", "Then wait."],
    ],
)
def test_a_sentence_goes_on_after_an_ordinal_or_abbreviation_of_another_language(sentences):
    text = " ".join(sentences)
    assert [text[a:b].strip() for a, b in find_sentences(text)] == sentences


def test_each_item_of_a_list_is_a_sentence():
    text = "Steps:\n1. Boil it.\n2. Add tea\n- Wait"
    assert [text[a:b].strip() for a, b in find_sentences(text)] == ["Steps:", "1. Boil it.", "2. Add tea", "- Wait"]


def test_a_word_keeps_its_marks_and_is_the_same_however_they_are_composed():
    words = [word.text for word in find_words("किताब re\u0301sume\u0301, 🍽️ x²")]
    assert words == ["किताब", "re\u0301sume\u0301", "x²"]
    assert word_key(words[1]) == word_key("Résumé")
    assert tags_in_reply("Résumé/N [EOS]/O", words[1]) == [Tag.N, Tag.O]


def test_tags_that_were_stored_for_the_pieces_of_a_word_still_line_up(tmp_path):
    text, inline = "re\u0301sume\u0301 sent", "re/O\u0301sume/OB\u0301 sent/O [EOS]/M"
    labels = [{"summary": text, "tags": "O OB O M"}, {"summary": text, "tags": "OB O M"}, {"tagged": inline}]
    (tmp_path / "a.json").write_text(json.dumps([{"dialogue": "d", **one} for one in labels]))
    assert [gold_tags(row) for row in read(data__sources=[str(tmp_path / "a.json")])] == [["OB", "O", "M"]] * 3
    assert tags_in_reply(inline, text) == ["OB", "O", "M"]
