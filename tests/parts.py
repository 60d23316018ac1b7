"""Real parts at a tiny size. Each function imports the heavy libraries that it needs."""

import io
import re
import subprocess
import sys
from pathlib import Path

from sbert_entail.data.toy import toy_pairs

ROOT = Path(__file__).resolve().parent.parent
SEEN, UNSEEN = toy_pairs()
PAIRS = list(zip(UNSEEN.premises[:12], UNSEEN.hypotheses[:12], strict=True))
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "."]
VOCABULARY += sorted(set(re.findall("[a-z]+", " ".join(SEEN.premises + SEEN.hypotheses).lower())))


def make_encoder(folder, width=32, layers=1, heads=2):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        intermediate_size=2 * width,
        max_position_embeddings=32,
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(VOCABULARY)}, model_max_length=32).save_pretrained(folder)
    return str(folder)


def make_teacher(encoder, labels, favourite):
    import torch
    from transformers import BertForSequenceClassification, BertTokenizer

    torch.manual_seed(0)
    model = BertForSequenceClassification.from_pretrained(encoder, id2label=dict(enumerate(labels)))
    model.classifier.bias.data[labels.index(favourite)] = 5
    model.save_pretrained("teacher")
    BertTokenizer.from_pretrained(encoder).save_pretrained("teacher")
    return "teacher"


def dataset(count=64):
    return SEEN.select(range(count)).to_dataset()


def loader(count=64, labels=None):
    from sentence_transformers import InputExample
    from torch.utils.data import DataLoader

    rows = zip(SEEN.premises[:count], SEEN.hypotheses[:count], labels or SEEN.labels[:count], strict=True)
    return DataLoader([InputExample(texts=[p, h], label=label) for p, h, label in rows], batch_size=8)


def arguments(**changes):
    from sentence_transformers import SentenceTransformerTrainingArguments

    usual = {"output_dir": "run", "max_steps": 3, "per_device_train_batch_size": 8, "save_strategy": "no"}
    quiet = {"disable_tqdm": True, "dataloader_pin_memory": False, "use_cpu": True, "report_to": []}
    return SentenceTransformerTrainingArguments(**usual | quiet | changes)


def features(model, pairs=PAIRS):
    import torch

    columns = [model.preprocess(list(column)) for column in zip(*pairs, strict=True)]
    return [
        {key: value.to(model.device) if torch.is_tensor(value) else value for key, value in c.items()} for c in columns
    ]


def assert_same_weights(first, second, tolerance=0.0):
    import torch

    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=tolerance, rtol=0)


def assert_same_predictions(first, second):
    """For runs that round differently. Adam turns rounding into steps on weights that have no effect."""
    import torch

    torch.testing.assert_close(first.head.weight, second.head.weight, atol=0.02, rtol=1e-3)
    torch.testing.assert_close(first.predict_proba(PAIRS), second.predict_proba(PAIRS), atol=1e-3, rtol=0)


def python(*words, check=True, **options):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, timeout=400, **options)
    assert not check or done.returncode == 0, done.stderr[-4000:]
    return done


def publish_pairs(hub, name, sizes):
    files = {}
    for split, count in sizes.items():
        dataset(count).to_parquet(buffer := io.BytesIO())
        files[f"{split}.parquet"] = buffer.getvalue()
    hub.publish(name, files, kind="datasets")
