"""Train with the stock ``SentenceTransformerTrainer``: only the loss and the evaluator are ours.

python examples/stock_trainer.py examples/data/train.csv examples/data/dev.csv my-model
"""

import argparse
from pathlib import Path

from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments

from sbert_entail import EntailmentEvaluator, EntailmentLoss, load_pairs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", help="a file of labelled pairs, or a known name such as snli")
parser.add_argument("dev", help="a file of pairs to evaluate on")
parser.add_argument("output", type=Path, help="a new folder")
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
options = parser.parse_args()
if any(options.output.glob("*")):
    parser.error(f"{options.output} is not empty. Give a new folder.")

# The stock trainer takes columns by position, and load_pairs puts the premise first. The collator will advise
# putting the hypothesis first: do not, since that reverses entailment.
pairs = load_pairs(options.train)
evaluator = EntailmentEvaluator(load_pairs(options.dev), name="dev")
model = SentenceTransformer(options.model)
arguments = SentenceTransformerTrainingArguments(
    str(options.output / "checkpoints"),
    num_train_epochs=2,
    per_device_train_batch_size=16,
    learning_rate=1e-4,
    warmup_steps=0.1,
    save_strategy="no",
)
loss = EntailmentLoss(model, labels=pairs.features["label"].names)  # The model can predict from here on.
SentenceTransformerTrainer(model=model, args=arguments, train_dataset=pairs, loss=loss).train()
model.save(options.output)
print(f"Accuracy: {evaluator(model)['dev_accuracy']:.1%}")
