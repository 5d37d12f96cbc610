"""The settings for training a tagger, from how many labels there are and how good the rules are.

Two figures sum that up, and each setting is a simple function of them:

    learned   near 0 with a handful of labels, and near 1 with a whole corpus
    lead      near 0 unless the rules are good and the labels few

The constants are empirical. They were searched for on training files alone, scoring sentences that
were not trained on: CoNLL-2003's names under a fair theory and a weak one, and CoNLL-2000's chunks
under a strong one, from 20 sentences up. `benchmarks/text.py --development` judges a change. Near
these values the figures are flat, so their last digits mean nothing.
"""

from __future__ import annotations

from math import exp, log
from typing import NamedTuple

import numpy as np

from rulelang.runtime.translator import Floats, Integers

_USUAL, _USUAL_CASES = 0.6, 20
"""A figure on a few cases is noisy, so it is averaged with that many of a middling theory's."""
_EVEN = 900
"""So many labels have as much say as rules that are right half the time."""
_STEEPNESS = 1.25
"""Better rules take more labels to match: their odds of being right, to this power."""
_LEAST_LEARNED, _MOST_LEAD = 0.03, 4
"""Even faultless rules leave the data some say."""


class Course(NamedTuple):
    """All that states earn is in log odds."""

    learned: float
    """The share of the say that the data have beside the rules."""
    lead: float
    """The log odds that the rules are right, as far as they have the say."""
    trust: float
    """What the rules' own label earns at the start."""
    margin: float
    """The head start of a wrong state. It must outdo the trust, or right rules teach nothing."""
    miss: float
    """The further head start of no chunk where there is one, which buys recall."""
    dropped: float
    """The share of the cues that each step does not see."""
    rate: float
    epochs: int
    minibatch: int
    """In positions."""

    def caution(self, mistakes: Integers) -> Floats:
        """What each of the rules' labels earns besides after training, from how often it was wrong.

        Few labels may show nothing of a good rule, or only its exception. So it takes strong
        evidence to overrule one that was seldom wrong.
        """
        return np.asarray(self.lead + (1 - self.learned) ** 2 * 16 / (2 + mistakes), np.float32)


def course_for(labels: int, cases: int, quality: float) -> Course:
    """For so many labels, on which the rules reach this share of a perfect figure.

    `cases` is what that figure rests on: the observed chunks, if the labels mark any.
    """
    quality = (quality * cases + _USUAL * _USUAL_CASES) / (cases + _USUAL_CASES)
    odds = quality / (1 - quality)
    learned = max(labels / (labels + _EVEN * odds**_STEEPNESS), _LEAST_LEARNED)
    lead = (1 - learned) * min(max(log(odds), 0), _MOST_LEAD)

    def between(few: float, many: float) -> float:
        """From the setting for the fewest labels to that for the most."""
        return few + (many - few) * learned

    return Course(
        learned=learned,
        lead=lead,
        trust=between(2.6, 0.5) + 2.5 * lead,
        margin=between(1.2, 4.6) + lead,
        miss=between(3.5, 1.3) * exp(-lead),
        dropped=between(0.55, 0.12) * exp(-lead),
        rate=between(0.37, 0.8),
        # These two keep the time in bounds: more data get fewer passes, in larger steps.
        epochs=int(np.clip(19 * (10_000 / labels) ** 0.28, 6, 30)),
        minibatch=int(np.clip(labels / 500, 96, 384)),
    )
