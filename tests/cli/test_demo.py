from sbert_entail import LABELS, EntailmentModel
from tests import parts


def test_the_demo(cli, encoder):
    outcome = cli("demo", "--model", encoder, "--output", "toy")
    assert "This is a toy" in outcome.out
    model = EntailmentModel("toy")
    assert (model.predict(parts.PAIRS) == [LABELS[label] for label in parts.UNSEEN.labels[:12]]).mean() > 0.6
    premise, hypothesis = "A boy is riding a bicycle in the park.", "The boy is asleep."
    (line,) = [line for line in outcome.out.splitlines() if hypothesis in line]
    assert line.split()[-2] == model.predict((premise, hypothesis))
