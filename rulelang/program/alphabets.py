"""The built-in alphabets."""

from string import ascii_uppercase

LETTERS = (*ascii_uppercase, "*")
"""How a column of residues or bases is coded. `*` is an unknown that no rule can name."""

BASES_OF = {
    "A": "A", "C": "C", "G": "G", "T": "T", "U": "T",
    "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC",
    "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT",
}  # fmt: skip
"""The bases that each IUPAC code can stand for."""

ALPHABETS = {"protein": tuple(ascii_uppercase), "dna": tuple(BASES_OF)}
