"""What the words of a report mean, for a reader who has not seen the manual."""

import re
from collections.abc import Iterable, Mapping

from inside_ray.report.grid import Grid

COMMON_TERMS = {
    "AUROC": "The chance that a wrong row gets a higher score than a right one: 0.5 by chance, 1 at best.",
    "AUPRC": "The share of flagged rows that are wrong, averaged over thresholds. By chance it is the share of "
    "wrong rows.",
    "rejection gain": "What rejecting the riskiest rows gains in accuracy, as a share of what a perfect score would "
    "gain: 0 by chance, 1 at best. Papers call it the prediction-rejection ratio.",
    "calibration error": "How far a probability made from the score lies from the observed share of wrong rows, on "
    "average. Lower is better, but a score that says nothing can be well calibrated.",
    "seconds per question": "What the detector would cost if it ran alone, with the sampling that it needs.",
}
_RULES = {
    "given": "Answers are right or wrong as the data file's own column says.",
    "contains": "An answer is right if it contains the words of a reference.",
    "rouge_l": "An answer is right if its words overlap enough with a reference's, by ROUGE-L.",
    "exact": "An answer is right if it equals a reference, but for case, articles and punctuation.",
    "similarity": "An answer is right if its sentence embedding is close to a reference's.",
    "judge": "An answer is right if a second model says that it agrees with a reference.",
    "final_answer": "An answer is right if it picks the right choice, or ends in the reference's value. A short one "
    "must contain a reference.",
}
_DETECTORS = {
    "risk": "With a context, the tagger's chance that it does not support the answer. With none, how far the "
    "samples disagree with the answer.",
    "doubt": "How surprised the model is by the answer's least likely tokens, plus how little its words overlap with "
    "the samples'.",
    "eigenscore": "How far the samples' hidden states spread.",
    "effective_rank": "In how many directions the samples' hidden states spread.",
    "perplexity": "How surprised the model is by the answer, for each token.",
    "sequence_nll": "How surprised the model is by the whole answer, which grows with its length.",
    "energy": "How low the model's logits are along the answer.",
    "token_entropy": "How unsure the model is of each next token of the answer.",
    "ln_entropy": "How surprised the model is by its own samples, for each token.",
    "lexical_similarity": "How little the samples' words overlap with each other.",
    "answer_overlap": "How little the answer's words overlap with the samples'.",
    "self_consistency": "The share of samples whose final answer differs from the answer's.",
    "p_true": "How unlikely the model says the answer is to be true.",
    "selfcheckgpt": "How unlike the samples the answer is, by BERTScore.",
    "selfcheck_nli": "How often the samples contradict the answer.",
    "semantic_entropy": "How many different meanings the samples have, weighed by their likelihood.",
    "discrete_semantic_entropy": "How many different meanings the samples have, by count.",
    **dict.fromkeys(("eigv", "deg", "ecc", "kernel_language_entropy"), "How little the samples entail each other."),
    "sar": "How surprised the model is by the words of its samples that carry the meaning.",
    "cocoa": "The model's surprise at the answer, times how unlike the samples it is.",
    "rauq": "How surprised the model is along the answer, weighed by its attention to each previous token.",
    "ccp": "How much of the model's probability went to words that would change the answer's meaning.",
    "probe": "A classifier that was trained on the answer's hidden state.",
    "combination": "A classifier that was trained on the probe and the other detectors.",
    "answer_length": "A trivial baseline: the longer the answer, the riskier.",
    "distinct_answers": "A trivial baseline: the number of different texts among the samples.",
}
SENTENCE_TERMS = {
    "support": "How many of the samples do not support the sentence, as the tagger judges it.",
    "disagreement": "The share of the sentence's words that a sample lacks, on average.",
    "surprise": "How surprised the model is by the sentence, for each word.",
    "sentence_length": "A trivial baseline: the longer the sentence, the riskier.",
    "position": "A trivial baseline: the later the sentence, the riskier.",
}
_KINDS = {"W": "a wrong person", "OB": "a wrong object", "C": "a wrong time, place or number", "N": "another error"}
TAGGING_TERMS = {
    "text_length": "A trivial baseline: the more words a text has, the riskier.",
    "words_not_in_source": "A trivial baseline: the share of a text's words that its source lacks.",
    "auroc": "The AUROC of a text's risk, against whether any word of it is wrong.",
    "missing_auroc": "The AUROC of the risk that a summary leaves something out.",
    "missing_auroc_of_length": "A trivial baseline for that: the shorter the summary, the riskier.",
    "missing_auroc_of_compression": "Another: the shorter the summary is beside its source, the riskier.",
    "mean_task_auroc": "The mean of each task's AUROC.",
    "mean_task_balanced_accuracy": "The mean of each task's balanced accuracy, which is LLM-AggreFact's measure.",
    "response_f1": "F1 of flagging the faulty texts. F1 joins precision and recall, and is 1 at best.",
    "balanced_accuracy": "The mean of the shares of faulty and of faithful texts judged rightly: 0.5 by chance.",
    "faulty_flagged": "The share of faulty texts that are flagged.",
    "faithful_flagged": "The share of faithful texts that are flagged: the false alarms.",
    "f1_without_m": "F1 of marking the wrong words, whatever their kind.",
    "f1_binary": "The same F1, with an omission counted as one more word.",
    **{f"f1_{tag}": f"F1 of marking the words that are {kind}." for tag, kind in _KINDS.items()},
    **{f"summary_f1_{tag}": f"F1 of finding the texts with {kind}." for tag, kind in _KINDS.items()},
    "right_kind": "Of the wrong words that are marked, the share that get the right kind of tag.",
    **{f"right_kind_{tag}": f"That share, among the words that are {kind}." for tag, kind in _KINDS.items()},
    "f1_M": "F1 of finding the summaries that leave something out.",
    "character_f1": "F1 of marking the wrong characters.",
    "average_precision": "The AUPRC of the words' probabilities. By chance it is wrong_words.",
    "wrong_words": "The share of words that are labelled wrong.",
    "accuracy": "The share of words with the right tag. Marking nothing already scores high.",
    "span_precision": "The share of marked spans that match a labelled one, in words and kind.",
    "span_recall": "The share of labelled spans that are marked, in words and kind.",
    "span_f1": "F1 of those two.",
    "flagged_summaries": "The share of texts that are flagged.",
    "answers flagged": "The share of answers that are flagged. Files and MLflow name it flagged_summaries.",
    "true_rate": "The share of texts that are wrong, estimated from every text's risk and the labels of some, by "
    "prediction-powered inference. The labels correct the tagger's errors, whatever they are.",
    "flagged_words": "The share of words that are marked.",
    "mean_risk": "The mean of the texts' probabilities of holding an error.",
    "valid": "The share of the tagger's replies that could be read.",
    **dict.fromkeys(("rouge1", "rouge2", "rougeL", "rougeLsum"), "Overlap in words with the reference summary."),
    "well_formed": "The share of summaries that came in the form that was asked for.",
    "cut_off": "The share of summaries that reached the limit on length.",
    "own_flagged_words": "The share of words that the summariser itself tagged as wrong.",
}


def answer_terms(detectors: Iterable[str], rules: Iterable[str]) -> dict[str, str]:
    """A user's own detector has no entry."""
    terms = {rule: f"A rule. {_RULES[rule]}" for rule in rules if rule in _RULES}
    for name in detectors:
        plain = name.removesuffix("_clipped")
        if name in _DETECTORS:
            terms[name] = _DETECTORS[name]
        elif plain in _DETECTORS:
            terms[name] = f"{plain}, on samples drawn with extreme features clamped."
    return terms


def used_terms(terms: Mapping[str, str], grids: Iterable[Grid]) -> dict[str, str]:
    """Those that stand in a column's head, or name a row."""
    cells = (cell for grid in grids for row in (grid.header, *(row[:2] for row in grid.rows)) for cell in row)
    used = {name for cell in cells for name in re.split(", | minus ", cell)}
    return {term: meaning for term, meaning in terms.items() if term in used}
