"""In these texts, a sentence with the word BAD is flagged."""

import pytest

from inside_ray.records import Sentence, Verdict
from inside_ray.text.editing import without
from inside_ray.text.sentences import trimmed_sentences

TABLE = "| Plan | Price |\n|---|---|\n"
REPAIRS = {
    "middle": ("It is red. It is BAD. It is old.", "It is red. It is old."),
    "first and last": ("It is BAD. It is red. It is BAD.\n", "It is red.\n"),
    "all": ("It is BAD.\n\nSo is BAD.\n", ""),
    "paragraph": ("It is red.\n\nIt is BAD.\n\nIt is old.", "It is red.\n\nIt is old."),
    "wrapped": ("It is red. It is\nvery BAD. It is old.", "It is red. It is old."),
    "windows": ("- Red\r\n- BAD\r\n- Old\r\n", "- Red\r\n- Old\r\n"),
    "chinese": ("北京很大。这是BAD。上海也大。", "北京很大。上海也大。"),
    "citations": ("It is red. [1] It is BAD. [2, 3] It is old. (Passage 1)", "It is red. [1] It is old. (Passage 1)"),
    "long link": (f"It is BAD. ([Wiki](https://a.example/{'b' * 150})) It is old.", "It is old."),
    "cited twice over": ("It is BAD. (Passage 2). See Lee et al. [3]. It is BAD.", "See Lee et al. [3]."),
    "numbers": ("Do:\n\n1. Be BAD.\n2. Stir.\n3. Be BAD.\n4. Bake.", "Do:\n\n1. Stir.\n2. Bake."),
    "two lists": ("1. BAD\n2. Stir\n\nThen eat.\n\n1. Cut\n2. Chew", "1. Stir\n\nThen eat.\n\n1. Cut\n2. Chew"),
    "all ones": ("1. Mix\n1. BAD\n1. Bake", "1. Mix\n1. Bake"),
    "steps": ("Step 1: Be BAD.\nStep 2: Be BAD. Stir.", "Step 1: Stir."),
    "numbered headings": ("## 1. Mix\nBe BAD.\n## 2. Bake\nUse heat.", "## 1. Bake\nUse heat."),
    "marker stays": ("- It is BAD. It is red.\n- Old.", "- It is red.\n- Old."),
    "children move up": ("- BAD\n  - Red\n    - Dark\n- Old", "- Red\n  - Dark\n- Old"),
    "paragraph takes the marker": ("1. BAD\n\n   It is red.\n\n2. Old", "1. It is red.\n\n2. Old"),
    "emptied item": ("1. **Price**:\n   - BAD\n2. **Size**:\n   - Big", "1. **Size**:\n   - Big"),
    "emptied lead-in": ("It is red. It has:\n- BAD\n- BAD\n\nIt is old.", "It is red.\n\nIt is old."),
    "lead-in after a list": ("Pros:\n- BAD\nCons:\n- Old", "Cons:\n- Old"),
    "emptied heading": ("# Car\n## Price\nIt is BAD.\n## Age\nIt is old.", "# Car\n## Age\nIt is old."),
    "underlined heading": ("Price\n-----\nIt is BAD.\n\nAge\n---\nIt is old.", "Age\n---\nIt is old."),
    "emphasis opens": ("**It is BAD. It is red.** It is old.", "**It is red.** It is old."),
    "emphasis closes": ("It is *red. It is BAD.* It is old.", "It is *red.* It is old."),
    "emphasis goes": ("**It is BAD.** It is 2*3 old.", "It is 2*3 old."),
    "quotation": ("> It is BAD.\n> It is red.\n> It is BAD. It is old.", "> It is red.\n> It is old."),
    "row": (f"{TABLE}| Pro | Cheap. BAD. |\n| Max | 9 |", f"{TABLE}| Max | 9 |"),
    "emptied table": (f"Prices:\n\n{TABLE}| Pro | BAD |\n\nIt is old.", "It is old."),
    "code": ("Run:\n```sh\nMake it\nBAD it\n```\nIt is old.", "It is old."),
    "beside code": ("It is BAD.\n```\n1. Make\n\n# it\n```\n", "```\n1. Make\n\n# it\n```\n"),
}


def sentences_in(text):
    return [Sentence(start, end, text[start:end], Verdict.SUPPORTED, 0, None) for start, end in trimmed_sentences(text)]


@pytest.mark.parametrize(("text", "repaired"), REPAIRS.values(), ids=REPAIRS)
def test_markdown_is_whole_without_the_flagged_sentences(text, repaired):
    sentences = sentences_in(text)
    assert without(text, sentences, [sentence for sentence in sentences if "BAD" in sentence.text]) == repaired


@pytest.mark.parametrize("text", [text for text, _ in REPAIRS.values()] + ["", " \n", "It has:", "# Car\n"])
def test_with_nothing_flagged_no_character_changes(text):
    assert without(text, sentences_in(text), []) == text
