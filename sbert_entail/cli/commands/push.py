"""``sbert-entail push``."""

from typing import Any, TextIO

import click

from sbert_entail.cli.models import wants_judge
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.printing import print_json
from sbert_entail.core.terminal import printable


@command
@click.argument("repo", metavar="USER/NAME")
@click.option("--model", required=True, metavar="FOLDER", help="The folder of a model, a judge or an export.")
@flag("--private", "Create the repository as private, and refuse a public one.")
@click.option("--revision", help="Push to this branch.")
@click.option("--message", help="The commit's message.")
@click.option("--license", help="The licence to state in the model card, such as apache-2.0.")
@flag("--overwrite", "Push even if the repository holds another kind of model.")
def push(options: Options, results: TextIO) -> None:
    """Upload a model, a judge or an export to the Hugging Face Hub.

    The token comes from `hf auth login` or HF_TOKEN.
    """
    from sbert_entail import Judge, OnnxEntailmentModel
    from sbert_entail.runtime.exported import is_exported

    arguments: dict[str, Any] = {
        "private": options.private or None,
        "commit_message": options.message,
        "exist_ok": options.overwrite,
        "revision": options.revision,
    }
    if (is_judge := wants_judge(options)) or is_exported(options.model):
        opened = Judge(options.model, device="cpu") if is_judge else OnnxEntailmentModel(options.model)
        url = opened.push_to_hub(options.repo, license=options.license, **arguments)
    else:
        from sbert_entail.model.entailment_model import EntailmentModel

        model = EntailmentModel(options.model, device="cpu")
        model.model_card_data.license = options.license or model.model_card_data.license
        url = model.push_to_hub(options.repo, **arguments)
    if options.json:
        print_json({"repo": options.repo, "url": url}, results)
    else:
        print(printable(url), file=results)
