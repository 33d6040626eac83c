"""Go on training a model that `hfbound extend` wrote. Needs torch, accelerate and datasets.

    python examples/train_extended.py MODEL CORPUS.jsonl OUTPUT_FOLDER

It trains the embeddings with the first and last layers, which read and predict the new tokens. The
text is cut by characters and not by tokens, so running this on the base model too gives both the
same text, and a fair comparison.
"""

import argparse
import re
from pathlib import Path

import torch
from datasets import load_dataset
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    PreTrainedModel,
    Trainer,
    TrainingArguments,
)

PASSAGE = re.compile(r".{1,1000}\S{0,30}", re.DOTALL)


def optimizer_for(model: PreTrainedModel, rate: float) -> torch.optim.Optimizer:
    """Freeze all but the embeddings and the outer layers, and give an optimizer for those."""
    layers = next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
    outer = torch.nn.ModuleList([layers[0], layers[-1]])
    embeddings = torch.nn.ModuleList([model.get_input_embeddings(), model.get_output_embeddings()])
    model.requires_grad_(False)
    groups = [
        {"params": outer.requires_grad_().parameters(), "lr": rate},
        # Adam moves the row of a rare token as far as that of a common one, so rows go slower.
        {"params": embeddings.requires_grad_().parameters(), "lr": 0.5 * rate},
    ]
    return torch.optim.Adam(groups, fused=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", help="JSONL with a field named text")
    parser.add_argument("output")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--learning-rate", type=float, default=2e-4)
    parser.add_argument("--bf16", action="store_true", help="quicker, where the hardware has it")
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    documents = load_dataset("json", data_files=args.corpus, split="train")
    passages = documents.map(
        lambda batch: {"text": [part for text in batch["text"] for part in PASSAGE.findall(text)]},
        batched=True,
        remove_columns=documents.column_names,
    )
    settings = TrainingArguments(
        args.output,
        max_steps=args.steps,
        per_device_train_batch_size=args.batch_size,
        warmup_steps=args.steps // 10,
        bf16=args.bf16,
        use_cpu=args.cpu,
        logging_steps=10,
        save_strategy="no",
        remove_unused_columns=False,
        report_to="none",
    )
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype="float32")
    for part in model.modules():
        if isinstance(part, torch.nn.Dropout):
            part.p = 0  # A short run sees little text twice, so dropout would only add noise.
    trainer = Trainer(
        model,
        settings,
        optimizers=(optimizer_for(model, args.learning_rate), None),
        data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
        train_dataset=passages.with_transform(
            lambda rows: tokenizer(rows["text"], truncation=True)
        ),
        processing_class=tokenizer,
    )
    trainer.train()
    trainer.save_model()
    if (parts := Path(args.model, "new_tokens.json")).is_file():
        Path(args.output, parts.name).write_bytes(parts.read_bytes())


if __name__ == "__main__":
    main()
