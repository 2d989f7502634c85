"""A column of text as numbers that can be compared between two files."""

import re

import numpy as np
import pandas as pd

MOST_CHARACTERS = 2_000
FEWEST_USES = 3
FEWEST_COVERED = 0.2
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


def lengths(texts: pd.Series) -> np.ndarray:
    return texts.astype(object).map(lambda text: len(str(text)), na_action="ignore").to_numpy(float)


def vocabulary_scores(
    texts: pd.Series, is_new: np.ndarray, weights: np.ndarray, learning: np.ndarray
) -> np.ndarray | None:
    """For each text, how much likelier its words are among the new texts than among the old.

    It is the mean log ratio of naive Bayes, learnt from the rows marked `learning`, so only the
    other rows may be compared by it. None if the texts share too few words to learn from.
    """
    split = [
        _WORD.findall(str(text)[:MOST_CHARACTERS].casefold())
        for text in texts.astype(object).fillna("")
    ]
    sizes = np.array([len(each) for each in split])
    row = np.repeat(np.arange(len(split)), sizes)
    word, vocabulary = pd.factorize(np.array([w for each in split for w in each], dtype=object))
    common = np.bincount(word[learning[row]], minlength=len(vocabulary)) >= FEWEST_USES
    if np.count_nonzero(np.bincount(row, common[word])) < FEWEST_COVERED * max(sizes.size, 1):
        return None
    # Rare words are pooled, so that a rise in words never seen before shows too.
    word = np.where(common[word], word, len(vocabulary))
    logs = []
    for side in (~is_new, is_new):
        used = (learning & side)[row]
        counts = np.bincount(
            word[used], (weights / weights[side].mean())[row[used]], len(common) + 1
        )
        logs.append(np.log((counts + 0.5) / (counts.sum() + 0.5 * (common.sum() + 1))))
    totals = np.bincount(row, (logs[1] - logs[0])[word], len(split))
    return np.where(sizes > 0, totals / np.maximum(sizes, 1), np.nan)
