"""A causal language model, seen as a body between two matrices that have a row for each token."""

import copy
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    GenerationConfig,
)
from transformers.utils import GENERATION_CONFIG_NAME

from hfbound._extend.tokenizer import Base
from hfbound.conversion.base.errors import (
    AccessError,
    OptionError,
    UnsupportedError,
    failing_as,
)
from hfbound.conversion.base.files import exists
from hfbound.conversion.folder.layout import MODEL_CONFIG_FILE

_ANY_LENGTH = 1 << 30
_INSTEAD = "--tokenizer-only extends just the tokenizer"


class LanguageModel:
    """The base's model, frozen. Making one refuses any architecture that we cannot extend."""

    def __init__(self, base: Base, device: str | None) -> None:
        self.name, self.device = base.name, _device(device)
        if base.folder and not exists(base.folder / MODEL_CONFIG_FILE):
            raise self._refusal(f"the folder has no {MODEL_CONFIG_FILE}")
        location = str(base.folder or base.name)
        config = self._read_config(location)
        self._check_shapes(config, base.description.size)
        self.model = self._load(location)
        self.embedding = self.model.get_input_embeddings()
        self.head = self.model.get_output_embeddings()
        self.stored_types = {name: each.dtype for name, each in self._tensors().items()}
        # Most processors are very slow at half precision. Going up and down again loses nothing.
        self.model.to(self.device, torch.float32 if self.device.type == "cpu" else None)
        self.context: int = getattr(config, "max_position_embeddings", None) or _ANY_LENGTH
        self.scale = self._try_out()
        """What the model multiplies the output of its head by. For most it is 1."""

    def _refusal(self, cause: str) -> UnsupportedError:
        return UnsupportedError(f"{self.name}: its model cannot be extended: {cause}; {_INSTEAD}")

    def _read_config(self, location: str) -> Any:
        with failing_as(UnsupportedError, f"{self.name}: transformers cannot read its config"):
            config = AutoConfig.from_pretrained(location, trust_remote_code=False)
        if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
            raise self._refusal(f"{config.model_type} is not a causal language model")
        # RoBERTa's kind can be either, and transformers would load the one as the other.
        if any(name.endswith("ForMaskedLM") for name in config.architectures or ()):
            raise self._refusal("it is a masked language model, and not a causal one")
        if config.get_text_config() is not config:
            raise self._refusal(f"{config.model_type} has other parts beside its language model")
        if getattr(config, "quantization_config", None):
            raise self._refusal("it is quantized")
        return config

    def _check_shapes(self, config: Any, tokens: int) -> None:
        """Build the model without weights, to see what grows with its vocabulary."""
        if config.vocab_size < tokens:
            raise self._refusal(f"it has rows for {config.vocab_size:,} of its {tokens:,} tokens")

        def empty_model(rows: int) -> Any:
            resized = copy.deepcopy(config)
            resized.vocab_size = rows
            with torch.device("meta"):
                return AutoModelForCausalLM.from_config(resized, trust_remote_code=False)

        with failing_as(UnsupportedError, f"{self.name}: transformers cannot build its model"):
            before = empty_model(config.vocab_size).state_dict()
            model = empty_model(config.vocab_size + 1)
        embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
        if not isinstance(embedding, nn.Embedding) or not isinstance(head, nn.Linear):
            raise self._refusal("it lacks a plain embedding or a plain output layer")
        known = {*map(id, embedding.parameters()), *map(id, head.parameters())}
        for name, tensor in model.state_dict(keep_vars=True).items():
            if tensor.shape != before[name].shape and id(tensor) not in known:
                raise self._refusal(f"{name} has a row for each token too")

    def _load(self, location: str) -> Any:
        with failing_as(AccessError, f"{self.name}: transformers cannot load its weights"):
            model, found = AutoModelForCausalLM.from_pretrained(
                location, dtype="auto", trust_remote_code=False, output_loading_info=True
            )
        if found["missing_keys"]:
            raise self._refusal(f"its weights lack {min(found['missing_keys'])}")
        return model.eval().requires_grad_(False)

    def _try_out(self) -> float:
        """Check on a few ids that the model works as we assume, and give its `scale`."""
        ids = torch.tensor([[1, 2, 3, 4], [1, 2, 5, 6]], device=self.device)
        seen: list[Tensor] = []
        hook = self.head.register_forward_hook(lambda _, __, output: seen.append(output.clone()))
        with hook, failing_as(UnsupportedError, f"{self.name}: its model does not run"):
            logits = self.logits(ids)
        if not torch.equal(self.embedding(ids), self.embedding.weight[ids]):
            raise self._refusal("its embedding does more than look rows up")
        if len(seen) != 1 or seen[0].shape != logits.shape:
            raise self._refusal("its logits do not come from its output layer")
        raw = seen[0].float()
        scale = float((logits * raw).sum() / raw.square().sum())
        if not _is_close(logits, raw * scale):
            raise self._refusal("its logits are not in proportion to its output layer's")
        if not _is_close(logits[0, :2], logits[1, :2]):
            raise self._refusal("it is not a causal language model: it sees later tokens")
        return scale

    def _tensors(self) -> dict[str, Tensor]:
        return dict(self.model.state_dict(keep_vars=True))

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.parameters())

    @property
    def is_tied(self) -> bool:
        return self.head.weight is self.embedding.weight

    def grow(self, tokens: int) -> None:
        """Add rows if there are too few, up to a multiple of 64 or 128 if there was one before.

        A row of zeros could be the likeliest token, so each is the mean of the old ones.
        """
        old = len(self.embedding.weight)
        multiple = next(size for size in (128, 64, 1) if old % size == 0)
        rows = max(old, math.ceil(tokens / multiple) * multiple)
        for tensor in {*self.embedding.parameters(), *self.head.parameters()}:
            mean = tensor.mean(0, dtype=torch.float32).to(tensor.dtype)
            tensor.data = torch.cat([tensor, mean.expand(rows - old, *mean.shape)])
        self.embedding.num_embeddings = self.head.out_features = rows
        self.model.config.vocab_size = rows

    def logits(self, ids: Tensor) -> Tensor:
        return self.model(input_ids=ids, use_cache=False).logits.float()

    def states(self, ids: Tensor, vectors: Tensor) -> Tensor:
        """What the output layer gets at each position, times `scale`. The layer is skipped.

        The `vectors` take the place of the ids' rows in the embedding, gradients and all.
        """
        seen: list[Tensor] = []

        def intercept(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
            seen.append(inputs[0])
            return inputs[0][:, :0]

        def swap(_: nn.Module, __: object, rows: Tensor) -> Tensor:
            return vectors.to(rows.dtype, copy=True)  # Some models add their positions in place.

        hook = self.embedding.register_forward_hook(swap)
        with hook, self.head.register_forward_pre_hook(intercept), self._quickly():
            self.model(input_ids=ids, use_cache=False)
        return seen[0].float() * self.scale

    def _quickly(self) -> torch.autocast:
        """Multiply in bfloat16 on a processor that has instructions for it."""
        has = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
        is_quicker = bool(has.get("avx512_bf16") or has.get("amx_bf16"))
        return torch.autocast("cpu", torch.bfloat16, enabled=is_quicker)

    def round_as_stored(self) -> None:
        """Round the new rows as saving will, so that what we measure is what users get."""
        for name, tensor in self._tensors().items():
            tensor.copy_(tensor.to(self.stored_types[name]))

    def save(self, folder: Path) -> None:
        """Write the weights in the types that they came in, and the configs."""
        self.model.to("cpu")
        for name, tensor in self._tensors().items():
            tensor.data = tensor.data.to(self.stored_types[name])
        # A class such as GPT2Tokenizer would put its own split in place of ours.
        vars(self.model.config).pop("tokenizer_class", None)
        # transformers refuses to save some settings for generation that it loads without a word.
        generation, self.model.generation_config = self.model.generation_config, GenerationConfig()
        with failing_as(AccessError, f"{folder}: cannot write the model"):
            self.model.save_pretrained(folder)
            generation.to_json_file(folder / GENERATION_CONFIG_NAME)


def _device(name: str | None) -> torch.device:
    """The named device, or else a GPU if there is one."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
        name = "mps" if torch.backends.mps.is_available() else name
    with failing_as(OptionError, f"the device {name!r} cannot be used"):
        torch.zeros(1, device=name).item()
    return torch.device(name)


def _is_close(a: Tensor, b: Tensor) -> bool:
    """Equal but for rounding at half precision."""
    return bool((a - b).norm() <= 0.01 * a.norm())
