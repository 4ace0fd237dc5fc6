import pytest

from inside_ray import InsideRayError, Tagger

PASSAGES = ["The shop opens at nine.", "It sells bread and milk.", "On Sundays too, the shop opens at nine."]
DOCUMENTS = [{"id": name, "text": text} for name, text in zip(("hours", "faq-7", "sunday"), PASSAGES, strict=True)]
PROMPT = ["Be brief.", "Use these:\n[1] The shop opens at nine.\n[2] It sells bread and milk."]


@pytest.fixture(scope="module")
def trusting():
    return Tagger("all_o")


@pytest.mark.parametrize(
    ("source", "text", "cited"),
    [
        (PASSAGES, "Hello! It sells milk. It opens at nine.", "Hello! It sells milk. [2] It opens at nine. [1]"),
        (DOCUMENTS, "- **It sells milk.**\n- It opens", "- **It sells milk.** [faq-7]\n- It opens [hours]"),
        (PROMPT, "It opens at nine.", "It opens at nine. [1]"),
        (PASSAGES, "It sells milk [1][3]. It opens. (Passage 2)", "It sells milk. [2] It opens. [1]"),
        (PASSAGES, "It sells milk in [5, 80].", "It sells milk in [5, 80]. [2]"),
        (PASSAGES, "| Hello |\n|---|\n| Milk |", "| Hello |\n|---|\n| Milk [2] |"),
        (PASSAGES, "```\nmilk[1]\n```", "```\nmilk[1]\n```"),
    ],
)
def test_a_supported_sentence_cites_its_passage(trusting, source, text, cited):
    assert trusting.tag(source, text)[0].cited() == cited


def test_a_flagged_sentence_cites_nothing_and_its_own_citation_is_wrong():
    (found,) = Tagger("not_in_source").tag(PASSAGES, "It sells gold [2].")
    assert found.cited() == "It sells gold."
    assert [citation.passage for citation in found.wrong_citations] == [1]


@pytest.mark.parametrize(
    ("source", "text", "wrong"),
    [
        (PASSAGES, "It sells milk. [2] The shop opens at nine. [1][3]", []),
        (PASSAGES, "It sells milk. [1] The shop opens at nine [1-3].", [("1", 0, 0), ("2", 1, 1)]),
        (PASSAGES, "According to passage 3, it sells milk [9].", [("3", 2, 0), ("9", None, 0)]),
        (PASSAGES, "It sells milk `a[1]` [1931] [sic].", []),
        (DOCUMENTS, "It sells milk [faq-7, hours]. It sells bread [2].", [("hours", 0, 0)]),
        (["Hot tea costs 5.", "Hot tea costs 7. Here, now."], "Hot tea costs 5 here now [1][2].", [("2", 1, 0)]),
        (PROMPT, "It sells milk [2]. It sells bread [1].", [("1", 1, 1)]),
    ],
)
def test_a_citation_that_does_not_support_its_sentence_is_reported(trusting, source, text, wrong):
    citations = trusting.tag(source, text)[0].wrong_citations
    assert [(citation.name, citation.passage, citation.sentence) for citation in citations] == wrong


def test_evidence_keeps_its_passages_id(trusting):
    assert trusting.tag(DOCUMENTS, "It sells milk.")[0].sentences[0].evidence.id == "faq-7"


@pytest.mark.parametrize("method", ["cited", "repaired"])
def test_an_unscored_text_is_neither_cited_nor_repaired(trusting, method):
    (found,) = trusting.tag("", "It sells milk.")
    with pytest.raises(InsideRayError, match="not checked: the source is empty"):
        getattr(found, method)()
