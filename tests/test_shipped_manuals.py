"""The parts of the manuals' training pairs that need no download."""

import random
import re

from shipped.manuals.edits import agreeing_edit, conflicting_edits
from shipped.manuals.families import WRITTEN, read_families
from shipped.manuals.fetch import PACKAGES, names
from shipped.manuals.scanned import SCANNED
from shipped.manuals.similar import MINED


def manuals_in(file):
    return set(re.findall(r"^## (.*)", (WRITTEN / file).read_text("utf-8"), re.M))


def test_no_manual_is_both_trained_on_and_measured_on():
    mined = {line.split()[0] for line in MINED.read_text("utf-8").splitlines()}
    assert manuals_in("manuals.txt") | mined <= set(names("train"))
    scanned = {line.split()[0] for line in SCANNED.read_text("utf-8").splitlines()}
    assert scanned <= {*names("train"), *names("later")}
    measured = {*names("dev"), *names("test")}
    assert manuals_in("planted.txt") == {name for name in measured if "man" not in PACKAGES[name]}
    assert not manuals_in("later.txt") & measured


def test_our_own_statements_differ_from_their_anchors():
    for family in read_families("own.txt"):
        texts = [family.anchor.text, *family.edits, *family.conflicts, *family.agreements, *family.neutrals]
        assert len(set(texts)) == len(texts) > 1


def test_an_edit_changes_one_thing_and_leaves_examples_alone():
    edits = conflicting_edits("By default the log is not kept in /var/log/kiln for 3 days.", [], random.Random(0))
    assert edits["opposite"] == "By default the log is kept in /var/log/kiln for 3 days."
    assert re.fullmatch(r"By default the log is not kept in \S+/kiln for 3 days\.", edits["path"])
    assert "3 days" not in edits["value"].replace("13 days", "")
    assert conflicting_edits("For example, the default could be 3.", [], random.Random(0)) == {}
    assert agreeing_edit("The directory must be empty.") == "The folder has to be empty."
