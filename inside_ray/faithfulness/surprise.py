"""The default tagger, which needs no training: how surprised a summariser is at each word, given the source.

A few signals are added up with fixed weights. `benchmarks/fit_default_tagger.py` gives the weights and
thresholds, from the training split of RefMatters' SAMSum part.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM

from inside_ray.config.schema import Config
from inside_ray.faithfulness.calibration import Calibration, Logistic
from inside_ray.faithfulness.people import PRONOUNS, guess_kinds, speaker_words
from inside_ray.faithfulness.tagger import Judgement, Thresholds, by_source, text_windows
from inside_ray.faithfulness.words import find_sentences, find_words, overlapping, tidy, tokens_of_words
from inside_ray.models.loading import load, second_model
from inside_ray.records import ERROR_TAGS, Floats, SummaryRow, Unscored

SIGNALS = ("surprise", "surprise without the source", "surprise of the sentence", "doubt", "person")
WEIGHTS = np.array([0.61, -0.36, 1.9, 0.28, 0.48])
CALIBRATION = Calibration(Logistic(1.0, -4.0), Logistic(1.0, -4.0), None, Thresholds(0.12, 0.5))

SOURCE_TOKENS = 640
PIECE_WORDS = 100  # a longer text is judged a piece at a time
BATCH = 8
MOST_UNKNOWN = 0.3  # the share of words that the tokenizer cannot spell, past which a text is unscored
_SUMMARISE = "Summarize this dialogue:\n{}\nSummary:"
_ASK = '{}\n\nBased on the conversation above, can we conclude that "{}"? Yes or no?'


class SurpriseTagger:
    thresholds = CALIBRATION.thresholds

    def __init__(self, config: Config) -> None:
        self._model, self._tokenizer = load(AutoModelForSeq2SeqLM, second_model(config.tagger.model, config.model))
        self._yes, self._no = (
            [self._tokenizer(word, add_special_tokens=False).input_ids[0] for word in spellings]
            for spellings in (("yes", "Yes"), ("no", "No"))
        )

    def judge(self, rows: Sequence[SummaryRow]) -> list[Judgement | Unscored]:
        return [
            signals if isinstance(signals, Unscored) else CALIBRATION.judgement(signals @ WEIGHTS, _kinds(row))
            for row, signals in zip(rows, self.signals(rows), strict=True)
        ]

    @torch.inference_mode()
    def signals(self, rows: Sequence[SummaryRow]) -> list[Floats | Unscored]:
        """For each row, [words, SIGNALS]."""
        found: dict[int, list[Floats]] = {}
        for source, indices in by_source([row.dialogue for row in rows]).items():
            pieces = [
                (i, text) for i in indices if self._can_read(rows[i].summary) for text in _pieces(rows[i].summary)
            ]
            for at in range(0, len(pieces), BATCH):
                owners, texts = zip(*pieces[at : at + BATCH], strict=True)
                for owner, signals in zip(owners, self._signals(source, texts), strict=True):
                    found.setdefault(owner, []).append(signals)
        unreadable = Unscored("the tagger's model cannot spell this text; it reads Latin script")
        return [np.concatenate(found[index]) if index in found else unreadable for index in range(len(rows))]

    def _can_read(self, text: str) -> bool:
        spellings = self._tokenizer([word.text for word in find_words(text)], add_special_tokens=False).input_ids
        return sum(self._tokenizer.unk_token_id in ids for ids in spellings) <= MOST_UNKNOWN * len(spellings)

    def _signals(self, source: str, texts: Sequence[str]) -> list[Floats]:
        """A word is as surprising, and a sentence as doubtful, as in the window that suits it best."""
        parts = text_windows(source, self._tokenizer, SOURCE_TOKENS)
        given = zip(*(self._surprise(part, texts) for part in parts), strict=True)
        claims = list(dict.fromkeys(text[a:b].strip() for text in texts for a, b in find_sentences(text)))
        doubts = dict(zip(claims, np.min([self._doubt(part, claims) for part in parts], axis=0), strict=True))
        people = PRONOUNS | speaker_words(source)
        results = []
        for text, views, prior in zip(texts, given, self._surprise("", texts), strict=True):
            words, surprise = find_words(text), np.min(views, axis=0)
            sentence, doubt = np.zeros((2, len(words)))
            for start, end in find_sentences(text):
                if inside := overlapping(words, start, end):
                    sentence[inside], doubt[inside] = surprise[inside].mean(), doubts[text[start:end].strip()]
            person = [word.text.lower() in people for word in words]
            results.append(np.column_stack([surprise, prior, sentence, doubt, person]))
        return results

    def _encode(self, texts: Sequence[str], **options: Any) -> Any:
        return self._tokenizer(
            list(texts),
            padding=True,
            split_special_tokens=True,
            verbose=False,
            return_tensors="pt",
            **options,
        ).to(self._model.device)

    def _surprise(self, source: str, texts: Sequence[str]) -> list[Floats]:
        """log(1 + negative log-likelihood) of each word. The source is encoded once for all its texts."""
        states = self._model.get_encoder()(**self._encode([_SUMMARISE.format(source)])).last_hidden_state
        targets = self._encode(texts, return_offsets_mapping=True)
        shared = (states.expand(len(texts), -1, -1),)
        logits = self._model(encoder_outputs=shared, labels=targets.input_ids, use_cache=False).logits
        losses = -logits.log_softmax(-1).gather(-1, targets.input_ids[..., None])[..., 0].cpu().numpy()
        return [
            np.log1p([loss[tokens].sum() for tokens in tokens_of_words(find_words(text), offsets)])
            for text, loss, offsets in zip(texts, losses, targets.offset_mapping.tolist(), strict=True)
        ]

    def _doubt(self, source: str, claims: Sequence[str]) -> Floats:
        """The log-odds of "no", when the model is asked whether each claim follows from the source."""
        odds = []
        for at in range(0, len(claims), BATCH):
            inputs = self._encode([_ASK.format(source, claim) for claim in claims[at : at + BATCH]])
            start = torch.full_like(inputs.input_ids[:, :1], self._model.config.decoder_start_token_id)
            logits = self._model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0]
            odds.append(logits[:, self._no].logsumexp(-1) - logits[:, self._yes].logsumexp(-1))
        return torch.cat(odds).cpu().numpy()


def _pieces(summary: str) -> list[str]:
    text = tidy(summary)
    cuts = [word.start for word in find_words(text)[PIECE_WORDS::PIECE_WORDS]]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _kinds(row: SummaryRow) -> Floats:
    return np.array([[kind is tag for tag in ERROR_TAGS] for kind in guess_kinds(row.summary, row.dialogue)], float)
