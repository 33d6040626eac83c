"""Train a tiny language model, reload its checkpoint and generate. Needs torch and datasets.

    python examples/causal_lm.py TOKENIZER_FOLDER OUTPUT_FOLDER

Nothing here is special to hfbound but the import.
"""

import argparse
from pydoc_data.topics import topics

from datasets import Dataset
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

import hfbound  # noqa: F401


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer")
    parser.add_argument("output")
    parser.add_argument("--steps", type=int, default=200)
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.tokenizer)
    if tokenizer.pad_token is None:
        tokenizer.add_special_tokens({"pad_token": "<pad>"})
    paragraphs = [part for page in topics.values() for part in page.split("\n\n") if len(part) > 80]
    dataset = Dataset.from_dict({"text": paragraphs}).map(
        lambda batch: tokenizer(batch["text"], truncation=True, max_length=64),
        batched=True,
        num_proc=2,
        remove_columns="text",
    )

    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    config = AutoConfig.for_model(
        "llama", vocab_size=len(tokenizer), num_attention_heads=2, **sizes, **ids
    )
    Trainer(
        AutoModelForCausalLM.from_config(config),
        TrainingArguments(args.output, max_steps=args.steps, learning_rate=3e-3, report_to="none"),
        data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
        train_dataset=dataset,
        processing_class=tokenizer,
    ).train()

    checkpoint = f"{args.output}/checkpoint-{args.steps}"
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = AutoModelForCausalLM.from_pretrained(checkpoint)
    output = model.generate(**tokenizer("The value of", return_tensors="pt"), max_new_tokens=20)
    print("generated:", repr(tokenizer.decode(output[0])))


if __name__ == "__main__":
    main()
