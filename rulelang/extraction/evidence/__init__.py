"""Learned rules: evidence that adds up, in terms that one sentence each describes.

signals    what a term may read, and its sentence
runs       a grammar for labels that come in runs
odds       how well some sums of evidence explain the targets
selection  which terms earn their lines, and their numbers
bars       where the user's properties rule a class out
sentences  the user's theory with the terms written in
learner    all of those in turn
"""
