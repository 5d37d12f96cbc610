"""Classifying segments whose boundaries are known, as documents made of words."""

from rulelang.segments.classified import Classified
from rulelang.segments.classifier import Classifier, fit
from rulelang.segments.classifier_file import load
from rulelang.segments.evaluation import averages, paper
from rulelang.segments.vocabulary import Vocabulary

__all__ = ["Classified", "Classifier", "Vocabulary", "averages", "fit", "load", "paper"]
