"""Where an answer ends, against decoding its text after every token."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models

from inside_ray.backends.registry import sampler_settings
from inside_ray.data.prompts import Prompter
from inside_ray.records import QARow
from inside_ray.sampling.endings import find_stop
from inside_ray.sampling.request import Decoding, Request
from inside_ray.sampling.sampler import Sampler
from inside_ray.sampling.sequences import DecodingRules, Sequences
from tests.tiny import causal_model, settings, tokenizer

PIECES = ["a", "▁Paris", ".\n", "\n", "Q", ":", "▁", "▁Here", "**", "<0xC3>", "<0xA9>", "<unk>", "</s>"]
END = PIECES.index("</s>")


def sentence_pieces():
    """A vocabulary with the awkward tokens that real ones have: é is two bytes, and a first space is dropped."""
    core = Tokenizer(models.BPE({piece: at for at, piece in enumerate(PIECES)}, [], byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    core.decoder = decoders.Sequence(steps)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>", unk_token="<unk>")


WORDS = sentence_pieces()


def written(tokens, stop, chat=False):
    """The completion of a model that writes these tokens."""
    request = Request((0,), (Decoding(),), len(tokens), stop, embed=False, chat=chat)
    sequences, only = Sequences(DecodingRules(settings(), WORDS, frozenset([END]), []), [request]), np.arange(1)
    while not sequences.done(only)[0]:
        sequences.append_tokens(only, only, torch.eye(len(PIECES))[[tokens[sequences.steps[0]]]])
    return sequences.completions({}, {})[0]


@pytest.mark.parametrize(
    ("pieces", "stop", "chat", "text", "length"),
    [
        ("▁Paris .\n Q", "\n", False, "Paris.", 2),
        ("▁Paris \n Q", "\n", False, "Paris", 1),
        ("▁Paris ▁ Q : a", "Q:", False, "Paris", 1),
        ("▁ \n \n ▁Paris \n Q", "\n", False, "Paris", 4),
        ("\n Q : a", "\nQ:", False, "", 0),
        ("▁Here : \n \n ▁Paris .\n Q", "\n", True, "Here:\n\n Paris.", 6),
        ("** ▁Here : ** \n ▁Paris \n Q", "\n", True, "** Here:**\n Paris", 6),
        ("▁Here : \n ▁Paris", "\n", False, "Here:", 2),
        ("▁Here : ▁Paris \n Q : \n", "\n", True, "Here: Paris", 3),
        ("a <0xC3> <0xA9> a", "é", False, "a", 1),
    ],
)
def test_an_answer_ends_at_its_stop_but_never_before_it_has_begun(pieces, stop, chat, text, length):
    found = written([PIECES.index(piece) for piece in pieces.split(" ")], (stop,), chat)
    assert (found.text, found.length) == (text, length)


@given(
    tokens=st.lists(st.integers(0, END), min_size=1, max_size=12),
    stop=st.lists(st.sampled_from(["\n", "\n\n", "Q:", "é", " ", "ari"]), max_size=2).map(tuple),
    chat=st.booleans(),
)
def test_stops_and_token_ends_are_those_of_decoding_after_every_token(tokens, stop, chat):
    texts = [WORDS.decode(tokens[:count], skip_special_tokens=True) for count in range(1, len(tokens) + 1)]
    cuts = [find_stop(text, stop, chat=chat) for text in texts]
    last = next((at for at, token in enumerate(tokens) if token == END or cuts[at] is not None), len(tokens) - 1)
    text, found = texts[last][: cuts[last]].strip(), written(tokens, stop, chat)
    assert (found.text, found.token_ids) == (text, tuple(tokens[: last + 1]))
    assert found.ends == tuple(min(len(own.lstrip()), len(text)) for own in texts[: last + 1])


def test_only_a_chat_may_open_with_a_lead_in():
    sampler = Sampler(sampler_settings(settings()), causal_model(), tokenizer())
    assert [sampler.request(QARow(question="Who?", layout=own)).chat for own in ("own", "nq")] == [True, False]


def test_a_storys_first_question_follows_a_turn_that_shows_the_form():
    row = QARow(question="Who?", context="Story.", layout="coqa")
    prompt = tokenizer().decode(Prompter(settings().prompt, tokenizer()).question(row))
    assert prompt == "<s>Story.\nQ: What language is this text in?\nA: English\nQ: Who?\nA:"
