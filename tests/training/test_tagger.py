"""Training a tagger, without Ray."""

from collections import Counter
from dataclasses import replace
from random import Random

from transformers import AutoModelForTokenClassification

from inside_ray.records import Tag, Unscored
from inside_ray.taggers.judgement import decide
from inside_ray.text.words import find_words, gold_tags
from inside_ray.training.corruption import label_changes
from inside_ray.training.examples import Case, Example, cases_of
from inside_ray.training.recipes import ProxyRecipe, SixTagRecipe
from inside_ray.training.synthetic import drop_clause, plant_error
from tests.tiny import read, settings, tagger_of

ROWS = read(data__sources=["demo-dialogues"])
CASES = cases_of(ROWS)


def test_planted_errors_are_of_every_kind_and_only_the_changed_words_are_tagged():
    kinds, random = Counter(), Random(0)
    for row in ROWS * 10:
        if example := plant_error(row.reference, row.source, random):
            kept = [word.text for word, tag in zip(find_words(example.text), example.tags, strict=True) if tag is Tag.O]
            original = iter(word.text for word in find_words(row.reference))
            assert example.text != row.reference
            assert all(word in original for word in kept)
            kinds.update(set(example.tags))
    assert min(kinds[tag] for tag in ("W", "OB", "C", "N")) >= 15


def test_a_dropped_clause_is_m_with_every_word_right():
    example = drop_clause("Ann is late. Bob will wait.", Random(0))
    assert example.text in ("Ann is late.", "Bob will wait.")
    assert example.missing
    assert set(example.tags) == {Tag.O}


def test_no_synthetic_error_is_made_from_samsums_test_split():
    (case,) = cases_of([replace(ROWS[0], from_samsum_test=True)])
    texts = {e.text for seed in range(20) for e in SixTagRecipe(3).lesson(case, Random(seed)).examples}
    assert texts == {ROWS[0].text, ROWS[0].reference}


def test_names_replace_placeholders_word_for_word():
    example = Example.marked("##Person1#'s dog bit person2 , #Person 1# and#Person2#x.")
    case = Case("#Person1#: hi\n#Person2#: ow", None, (example,), (), may_corrupt=False)
    lessons = [SixTagRecipe(3).lesson(case, Random(seed)) for seed in range(8)]
    assert all(len(find_words(lesson.examples[0].text)) == len(example.tags) for lesson in lessons)
    assert any("Person1" not in lesson.source + lesson.examples[0].text for lesson in lessons)


def test_the_proxy_labels_the_words_that_bart_changed():
    assert label_changes("Ann buys red apples.", "ann sells apples today").tags == ("O", "N", "O", "N")
    lesson = ProxyRecipe(4, settings().model.beside(settings().train.corruptor)).lesson(CASES[0], Random(0))
    assert lesson.examples[0].faulty is False
    assert any(example.faulty for example in lesson.examples)
    assert {tag for example in lesson.examples for tag in example.tags} == {"O", "N"}


def test_a_few_examples_are_learned_and_the_saved_model_tags_them(training, tmp_path):
    rows = [row for row in ROWS if row.spans][:4]
    values = {"train__epochs": 80, "train__learning_rate": 3e-3, "train__synthetic": 0, "train__batch_size": 4}
    training("tagger", cases_of(rows), finished=True, train__validate_steps=99, **values).save(tmp_path)
    assert list(AutoModelForTokenClassification.from_pretrained(tmp_path).config.id2label.values()) == list(Tag)
    for more in ({}, {"tagger__use_reference": True}):
        tagger = tagger_of(tmp_path, **more)
        thresholds = replace(tagger.cutoffs, word=0.5)
        found = [decide(row.text, one, thresholds)[0][:-1] for row, one in zip(rows, tagger.judge(rows), strict=True)]
        assert found == [gold_tags(row)[:-1] for row in rows]
        (bare,) = tagger.judge([replace(rows[0], reference=None)])
        assert isinstance(bare, Unscored) == ("tagger__use_reference" in more)
