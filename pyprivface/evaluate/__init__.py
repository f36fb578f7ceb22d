"""How well a release recognises: pair accuracy, ROC and open-set identification."""

from pyprivface.evaluate.metrics import pair_accuracy, pair_scores, roc, tar_at_far
from pyprivface.evaluate.open_set import OpenSet, open_set
from pyprivface.evaluate.pairs import Pairs

__all__ = ["OpenSet", "Pairs", "open_set", "pair_accuracy", "pair_scores", "roc", "tar_at_far"]
