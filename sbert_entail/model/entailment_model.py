"""``EntailmentModel``: a ``SentenceTransformer`` that also predicts, and saves as a stock one."""

from __future__ import annotations

import copy
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, SupportsIndex, cast

from accelerate.utils import extract_model_from_parallel
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense
from sentence_transformers.sentence_transformer.modules import Pooling
from torch import nn

from sbert_entail import ready_made
from sbert_entail.core import hub
from sbert_entail.core.errors import ModelError
from sbert_entail.core.files import atomic_folder
from sbert_entail.core.head import CONFIG_KEY, HEAD_FILE, HOW_TO_TRAIN, FoldedHead, require_trained
from sbert_entail.core.model_folder import MODEL_FOLDER
from sbert_entail.core.readme import README
from sbert_entail.core.scoring import check_width
from sbert_entail.core.topic_map import TOPIC_FILE, TopicMap
from sbert_entail.model import head_format, loading
from sbert_entail.model.card import FACTS_FILE, EntailmentCardData, write_card
from sbert_entail.model.encoding import TorchPredictor, embedding_width, preprocess_options, refuse_truncation
from sbert_entail.model.explanation import Explanation, explain
from sbert_entail.model.head import EntailmentHead
from sbert_entail.model.threads import evaluation_mode, lock_of

HEAD_NAME = "entailment_head"
PROJECTION_NAME = "projection"


class EntailmentModel(TorchPredictor):
    """A sentence encoder with a softmax over the five scores.

    It takes the arguments of ``SentenceTransformer``, and the ready-made names. A plain encoder loads too, and can
    encode, score and be trained, but refuses to predict.

    Where a method takes ``pairs``, each is ``(premise, hypothesis)``, and either may be a text or an embedding from
    ``encode``. A single pair of texts gives a single result.

    Any number of threads may predict with a model and save it at once. Training or changing it needs it alone.
    """

    model_card_data_class = EntailmentCardData
    model_card_data: EntailmentCardData

    def __init__(self, model_name_or_path: ready_made.ModelName | None = None, **kwargs: Any) -> None:
        kwargs["model_card_data"] = EntailmentCardData.adopt(kwargs.get("model_card_data"))
        if model_name_or_path is None:
            super().__init__(**kwargs)
        elif found := ready_made.find("embeddings", model_name_or_path, kwargs.get("revision")):
            self._assemble(found, kwargs)
        else:
            name = os.path.expanduser(cast(str, model_name_or_path))
            files = loading.load_modules(self, super().__init__, name, kwargs)
            self._restore(loading.saved_head(self, files, name), files, name)

    @classmethod
    def pretrained(cls, **kwargs: Any) -> Self:
        """Return the ready-made model for everyday English.

        It takes the loading arguments of ``SentenceTransformer``, such as ``device`` and ``cache_folder``. Its small
        base encoder downloads on first use, and after that no request is made.
        """
        return cls(ready_made.ReadyMade("embeddings"), **kwargs)

    @property
    def head(self) -> EntailmentHead:
        """The softmax. ``head.weight`` is ``(3, 5)`` and ``head.bias`` is ``(3,)``; they act on the raw scores."""
        head = find_head(self)
        if head is None:
            raise ModelError(f"This model has no entailment head. {HOW_TO_TRAIN}")
        return head

    def explain(self, premise: str, hypothesis: str) -> Explanation:
        """Return what each score adds to the decision on a pair, and which words carry it.

        Each text may have up to 200 words. The result has ``to_text()`` and ``to_dict()``.
        """
        with evaluation_mode(self):
            return explain(self, trained_head(self), premise, hypothesis)

    def add_projection(self, width: int) -> None:
        """Widen the embedding to ``width`` with stock modules. Call it before training.

        Each token's state goes through one linear layer, and the embedding is the maximum over the tokens: a sentence
        knows a feature if any of its words does. This replaces the encoder's pooling and all that follows it. An
        encoder with no pooling step gets the linear layer on its embedding.
        """
        check_width(width)
        head = find_head(self)
        if projection_of(self) is not None or (head is not None and head.is_trained):
            raise ModelError("This model has a projection or a trained head already. Add one to a plain encoder.")
        device, dtype = self.device, self.dtype
        with self._without_head():
            position = next((i for i, module in enumerate(self) if isinstance(module, Pooling)), None)
            if position is None:
                self.add_module(
                    PROJECTION_NAME, Dense(embedding_width(self), width, activation_function=None).to(device, dtype)
                )
                return
            pooling = self[position]
            for name, _ in list(self.named_children())[position:]:
                delattr(self, name)
            linear = Dense(
                pooling.embedding_dimension, width, activation_function=None, module_input_name="token_embeddings"
            )
            self.add_module(PROJECTION_NAME, linear.to(device, dtype))
            self.add_module("pooling", Pooling(width, "max", include_prompt=pooling.include_prompt))

    def remove_head(self) -> None:
        """Drop the head, so that the next ``EntailmentLoss`` starts a new one."""
        for name, module in list(self.named_children()):
            if isinstance(module, EntailmentHead):
                delattr(self, name)

    def preprocess(self, inputs: Sequence[object], prompt: str | None = None, **kwargs: object) -> dict[str, Any]:
        """Tokenize as the stock method does, but with the default prompt in training too, as in ``encode``."""
        with lock_of(self):
            return super().preprocess(inputs, **preprocess_options(self, prompt, kwargs))

    def save(
        self,
        path: str | os.PathLike[str],
        model_name: str | None = None,
        create_model_card: bool = True,
        train_datasets: list[str] | None = None,
        safe_serialization: bool = True,
    ) -> None:
        """Save the model and its card to the folder ``path``, which stock sentence-transformers loads as an encoder.

        A model that is already there is replaced whole, and the folder's other files stay. ``model_name`` is the name
        by which the card's example loads the model. The card lists the data by itself, so ``train_datasets`` is unused.
        """
        head, folder = find_head(self), Path(path).expanduser()
        saved_head = None if head is None else head_format.fold(head, self)
        # The copy in the encoder's config survives a stock load and save, which drops files that it does not know.
        with lock_of(self):
            if saved_head is not None and self.config is not None:
                setattr(self.config, CONFIG_KEY, saved_head.to_json())
            elif hasattr(self.config, CONFIG_KEY):
                delattr(self.config, CONFIG_KEY)
        # The stock method saves every child. It gets a shallow copy with no head, since other threads may need ours.
        encoder = copy.copy(self)
        encoder._modules = {name: module for name, module in self._modules.items() if module is not head}
        with MODEL_FOLDER.replacing(folder) as staging:
            stock: SentenceTransformer = super(EntailmentModel, encoder)
            stock.save(str(staging), create_model_card=False, safe_serialization=safe_serialization)
            if saved_head is not None:
                (staging / HEAD_FILE).write_bytes(saved_head.to_bytes())
            if self.topic_map is not None:
                (staging / TOPIC_FILE).write_bytes(self.topic_map.to_bytes())
            if create_model_card:
                write_card(self, head, staging, replaces=folder, load_as=model_name or os.fspath(path))

    def push_to_hub(
        self,
        repo_id: str,
        token: str | None = None,
        private: bool | None = None,
        safe_serialization: bool = True,
        commit_message: str | None = None,
        local_model_path: str | None = None,
        exist_ok: bool = False,
        replace_model_card: bool = True,
        train_datasets: list[str] | None = None,
        revision: str | None = None,
        create_pr: bool = False,
    ) -> str:
        """Upload the model and its card in one commit, and return the commit's or the pull request's URL.

        It takes the stock arguments. A branch that holds an entailment model is updated, and one that holds anything
        else needs ``exist_ok``. The older model's files are deleted; other files, and notes in the card, stay.
        """
        model = self if local_model_path is None else EntailmentModel(local_model_path)
        trained_head(model)
        return hub.push(
            lambda folder, full_id: model.save(folder, model_name=full_id, safe_serialization=safe_serialization),
            repo_id,
            mark=HEAD_FILE,
            token=token,
            private=private,
            message=commit_message,
            exist_ok=exist_ok,
            replace_card=replace_model_card,
            revision=revision,
            create_pr=create_pr,
        )

    def __delitem__(self, index: slice | int) -> None:
        super().__delitem__(index)
        with self._without_head():  # Deleting renumbers every child, and checkpoints load the head by its name.
            pass

    def _create_model_card(self, path: str, model_name: str | None = None, train_datasets: object = None) -> None:
        """The stock trainer calls this when it pushes."""
        update_card(self, Path(path), self.model_card_data.model_id)

    def _assemble(self, model: ready_made.ReadyMade, options: dict[str, Any]) -> None:
        """Load a ready-made model's base, and add to it what training changed."""
        if options.get("backend", "torch") != "torch":
            raise ModelError(
                f"The ready-made model is assembled in torch, and cannot be loaded with backend={options['backend']!r}"
                ". Use OnnxEntailmentModel.pretrained(), or save this model and load the folder with that backend."
            )
        loading.load_modules(self, super().__init__, str(model.fetch_base(**loading.hub_access(options))), options)
        self.add_projection(int(model.base["width"]))
        loading.merge_difference(self[0], projection_of(self), model.folder)
        files = hub.read_files(str(model.folder), loading.OWN_FILES)
        self._restore(head_format.unfold(FoldedHead.from_json(files[HEAD_FILE], "the package")), files, "the package")

    def _restore(self, head: EntailmentHead | None, files: dict[str, bytes], source: str) -> None:
        """Add to a loaded encoder its head, its topic map and the facts of its card."""
        if head is not None:
            self.add_module(HEAD_NAME, head.to(self.device))
            self.model_card_data.restore(files.get(FACTS_FILE), files.get(README), source)
        if TOPIC_FILE in files:
            self.topic_map = TopicMap.from_bytes(files[TOPIC_FILE], source)
        self.eval()

    @contextmanager
    def _without_head(self) -> Iterator[None]:
        """Take the head out, and put it back as the last child."""
        head = find_head(self)
        self.remove_head()
        try:
            yield
        finally:
            if head is not None:
                self.add_module(HEAD_NAME, head)


def find_head(model: nn.Module) -> EntailmentHead | None:
    """The model's head, if it has one. The model may be compiled or wrapped for several devices."""
    return next((module for module in _children(model).values() if isinstance(module, EntailmentHead)), None)


def trained_head(model: nn.Module) -> EntailmentHead:
    """The model's head, or a ``ModelError`` if it has none that is trained."""
    head = find_head(model)
    require_trained(None if head is None else head_format.fold(head))
    return cast(EntailmentHead, head)


def projection_of(model: nn.Module) -> Dense | None:
    """The layer that ``add_projection`` added, if any."""
    return _children(model).get(PROJECTION_NAME)


def update_card(model: EntailmentModel, folder: Path, load_as: str | None = None) -> None:
    """Write the card of a saved model again, and touch nothing else in its folder."""
    with atomic_folder(folder) as staging:
        write_card(model, find_head(model), staging, replaces=folder, load_as=load_as or str(folder))


def attach_head(model: SentenceTransformer, head: EntailmentHead) -> None:
    """Give ``model`` a head. Checkpoints reload through the model's class, so it becomes an ``EntailmentModel``."""
    refuse_truncation(model)
    check_width(embedding_width(model))
    if not isinstance(model, EntailmentModel):
        own: type = type(model)
        model.__class__ = EntailmentModel if own is SentenceTransformer else _with_entailment(own)
        model.model_card_data = EntailmentCardData.adopt(model.model_card_data)
        model.model_card_data.register_model(model)
    model.add_module(HEAD_NAME, head.to(model.device))


def _children(model: nn.Module) -> dict[str, nn.Module]:
    return dict(extract_model_from_parallel(model, keep_torch_compile=False).named_children())


@functools.cache
def _with_entailment(own: type) -> type[EntailmentModel]:
    """A class that is both an ``EntailmentModel`` and the user's ``own`` subclass of ``SentenceTransformer``."""

    def reduce(self: EntailmentModel, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # Pickle finds a class by its name, and this one is in no module. So it is told how to make the class again.
        if type(self) is combined:
            return _new_with_entailment, (own,), self.__getstate__()
        return object.__reduce_ex__(self, protocol)

    combined = type(own.__name__, (EntailmentModel, own), {"__reduce_ex__": reduce})
    return combined


def _new_with_entailment(own: type) -> EntailmentModel:
    return object.__new__(_with_entailment(own))
