"""The paper's figures, with the digits that it prints."""

from __future__ import annotations

_COLUMNS = ("SNLI dev", "MNLI matched", "MNLI mismatched", "SNLI test")
_IN_DOMAIN = {
    "random": "79.07 65.91 65.88",
    "ph": "78.70 64.70 65.69",
    "hm": "84.82 71.23 71.46 84.79",
    "ours": "83.47 69.97 70.51 83.09",
    "hm-attn": "86.46 74.81 74.81 85.52",
    "ours-attn": "86.28 74.21 74.41 85.49",
    "ecn": "83.14 69.19 69.97",
    "ec": "78.02 69.49 69.66",
    "s": "75.48 63.03 63.31",
    "e": "78.62 63.57 63.92",
    "c": "74.7 58.19 58.96",
    "hm-sbert": "87.2 76.1 76.2 86.0",
    "ours-sbert": "85.1 74.6 73.7 85.1",
}
ACCURACY = {row: dict(zip(_COLUMNS, figures.split(), strict=False)) for row, figures in _IN_DOMAIN.items()}

# Matched and mismatched. The labels are not public, so these cannot be rerun.
MNLI_TEST = {
    "hm": "71.22 / 70.36",
    "ours": "69.79 / 68.96",
    "hm-attn": "74.37 / 73.60",
    "ours-attn": "73.14 / 72.74",
    "hm-sbert": "75.2 / 75.6",
    "ours-sbert": "73.8 / 74.2",
}

# In the encoder, and in the head. For BERT-Large the paper repeats the attention encoder's count.
PARAMETERS = {
    "random": ("3.3m", "18"),
    "ph": ("3.3m", "1.3m"),
    "hm": ("3.3m", "2.4m"),
    "ours": ("3.3m", "18"),
    "hm-attn": ("13.8m", "2.4m"),
    "ours-attn": ("13.8m", "18"),
    "hm-sbert": ("13.8m", "12.3k"),
    "ours-sbert": ("13.8m", "18"),
}

# The E, C, N model: a row for each label, with its weights on the three scores and then its bias.
WEIGHTS = (("+41.3", "+0.2", "-24.0", "-26.4"), ("-10.8", "-3.3", "-35.0", "+21.0"), ("-29.5", "+4.1", "+60.0", "+5.3"))

# The baseline, the five scores, and the gain.
TRANSFER = {
    "RTE": ("48.38", "64.98", "+16.6"),
    "JOCI": ("41.14", "45.58", "+4.44"),
    "SciTail": ("68.02", "71.59", "+3.57"),
    "SPR": ("50.84", "53.74", "+2.9"),
    "QQP": ("68.8", "69.7", "+0.9"),
    "DPR": ("49.95", "49.95", "0"),
    "FN+": ("43.04", "42.81", "-0.23"),
    "SICK": ("56.57", "54.03", "-2.54"),
    "MPE": ("48.1", "41.0", "-7.10"),
    "Add-one RTE": ("29.2", "17.05", "-12.15"),
    "SNLI": ("64.96", "54.14", "-10.82"),
}
# Its conclusion leaves these out.
SET_ASIDE = ("Add-one RTE", "SNLI")
