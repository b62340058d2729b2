"""Fine-tunes a chat model with LoRA on what `string system export` wrote.

python benchmarks/paper/finetune.py chats.jsonl --model NAME_OR_FOLDER --out FOLDER

It needs `trl` and `peft`, and not String. The loss is on the model's own turns, but for calls that
failed. A stopped run goes on from its last checkpoint. FOLDER gets the merged model.
"""

import argparse
import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import torch
from call_text import Message, flattened
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoTokenizer
from transformers.trainer_utils import get_last_checkpoint
from transformers.utils import cached_file
from trl import SFTConfig, SFTTrainer

IGNORED = -100
DESCRIPTIONS = (
    "config.json",
    "chat_template.jinja",
    "merges.txt",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
)


def read_lines(path: Path) -> list[Message]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def framed(chat: Message, request: Message) -> list[Message]:
    """String sees neither what the user asked nor what the model answered, so these are added."""
    asked = {"role": "user", "content": request.get("request", "Go on with the task.")}
    answer = [{"role": "assistant", "content": request["answer"]}] if "answer" in request else []
    return [asked, *chat["messages"], *answer]


def tokens(tokenizer, messages: list[Message], tools: list[Message], prompt: bool) -> list[int]:
    if "tool_calls" in str(tokenizer.chat_template):
        messages = json.loads(json.dumps(messages))
        for call in (call for message in messages for call in message.get("tool_calls", ())):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    else:
        messages = flattened(messages, tools)
    return tokenizer.apply_chat_template(
        messages, tools=tools, add_generation_prompt=prompt, return_dict=False
    )


def examples(tokenizer, messages: list[Message], tools, longest: int) -> Iterator[Message]:
    """Turns share an example while it fits and the template only appends to it."""
    ids: list[int] = []
    labels: list[int] = []
    start = 1
    for index, message in enumerate(messages):
        reply = messages[index + 1]["content"] if messages[index + 1 :] else ""
        if message["role"] != "assistant" or reply.partition("\n")[2].startswith("ERROR("):
            continue
        for first in range(start, index + 1, 2):
            seen = [messages[0], *messages[first:index]]
            whole = tokens(tokenizer, [*seen, message], tools, prompt=False)
            if len(whole) <= (longest if first in (start, index) else longest // 2):
                break
        start = first
        if len(whole) > longest:
            continue
        if whole[: len(ids)] != ids:
            yield {"input_ids": ids, "labels": labels}
            labels = []
        given = len(tokens(tokenizer, seen, tools, prompt=True))
        ids, labels = whole, labels + [IGNORED] * (given - len(labels)) + whole[given:]
    if ids:
        yield {"input_ids": ids, "labels": labels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("--requests", type=Path, help="JSON Lines of session, request and answer")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--max-length", type=int, default=2048)
    parser.add_argument("--dtype", default="bfloat16", help="float32 if the processor has no bf16")
    given = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(given.model)
    requests = {r["session"]: r for r in read_lines(given.requests)} if given.requests else {}
    rows = []
    for chat in read_lines(given.export):
        messages = framed(chat, requests.get(chat["session"], {}))
        rows += examples(tokenizer, messages, chat["tools"], given.max_length)
    if not rows:
        parser.error(f"{given.export} has no successful call that fits --max-length")
    print(f"{len(rows)} examples, {sum(len(row['input_ids']) for row in rows)} tokens", flush=True)

    # Checkpoints of other data or settings must not be resumed.
    run = hashlib.sha256(repr((rows, given)).encode()).hexdigest()[:12]
    settings = SFTConfig(
        output_dir=str(given.out / f"run-{run}"),
        model_init_kwargs={"dtype": given.dtype},
        num_train_epochs=given.epochs,
        learning_rate=given.rate,
        warmup_steps=3,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=given.batch,
        max_length=given.max_length,
        use_cpu=not torch.accelerator.is_available(),
        bf16=given.dtype == "bfloat16",
        gradient_checkpointing=False,
        logging_steps=5,
        save_steps=10,
        save_total_limit=1,
        report_to="none",
    )
    lora = LoraConfig(r=given.rank, lora_alpha=given.rank, target_modules="all-linear")
    data = Dataset.from_list(rows)
    trainer = SFTTrainer(
        given.model, settings, train_dataset=data, processing_class=tokenizer, peft_config=lora
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(settings.output_dir))
    trainer.model.merge_and_unload().save_pretrained(given.out)
    # Only the weights have changed, and converters may not read what a newer Transformers writes.
    for name in DESCRIPTIONS:
        if found := cached_file(given.model, name, _raise_exceptions_for_missing_entries=False):
            shutil.copyfile(found, given.out / name)


if __name__ == "__main__":
    main()
