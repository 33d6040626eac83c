"""`hfbound.Tokenizer`, the one class over the Rust engine."""

import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hfbound._native import Core, Encoding, Splitter
from hfbound._protocol import AnyTokenizer, Span, ids_around
from hfbound._tokenizer import fingerprint
from hfbound._tokenizer.components import (
    Model,
    PreTokenizer,
    entries_of,
    saved_component,
)
from hfbound._tokenizer.library import LibraryTokenizer, copy_of
from hfbound._tokenizer.model_files import read_quickly
from hfbound.conversion import description as described
from hfbound.conversion import formats, native, portable
from hfbound.conversion.base.errors import (
    FormatError,
    LimitError,
    OptionError,
    TextError,
    UnsupportedError,
)
from hfbound.conversion.base.files import StrPath, decode_text, parse_json
from hfbound.conversion.base.options import thread_count
from hfbound.conversion.base.writing import write_files
from hfbound.conversion.description import Description, Steps, Token
from hfbound.conversion.description.splitter import saved_splitter, splitter_from
from hfbound.conversion.folder.config import settings_for
from hfbound.conversion.folder.sources import Source, find_source
from hfbound.conversion.formats import stock

if TYPE_CHECKING:
    from tokenizers import AddedToken

    from hfbound._integrations.transformers import HfboundTokenizerFast
    from hfbound._protocol import Arrays
    from hfbound._text.chunk import Chunk, Text

_DIRECTIONS = {"left": "Left", "right": "Right"}
_STRATEGIES = {
    "longest_first": "LongestFirst",
    "only_first": "OnlyFirst",
    "only_second": "OnlySecond",
}


def _saved_name(names: dict[str, str], name: str) -> str:
    if name not in names:
        raise OptionError(f"expected one of {', '.join(names)}, not {name!r}")
    return names[name]


def _whole(name: str, number: int) -> int:
    if int(number) < 0:
        raise OptionError(f"{name} cannot be negative, as {number} is")
    return int(number)


def _argument_name(names: dict[str, str], saved: str) -> str:
    return next(name for name in names if names[name] == saved)


class _Component:
    """A normalizer, post-processor or decoder, as an object of the `tokenizers` library."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, tokenizer: "Tokenizer | None", owner: type | None = None) -> Any:
        if tokenizer is None:
            return self
        saved = tokenizer.setting(self.name)
        return tokenizer._share(self.name, stock.component_of(self.name, saved))

    def __set__(self, tokenizer: "Tokenizer", component: Any) -> None:
        tokenizer.set(self.name, saved_component(component, self.name))
        tokenizer._share(self.name, component)


class Tokenizer(AnyTokenizer):
    """A tokenizer of any family. Get one from `hfbound.load` or `hfbound.train`.

    It has the interface of `tokenizers.Tokenizer`, and more. Methods that take `str | bytes`
    accept invalid UTF-8 where the vocabulary has those bytes.
    """

    is_byte_level = True
    expand = staticmethod(Splitter.translate)
    """How the engine reads a pattern, which the portable compiler must know."""
    file_content = b""
    """The file that it was read from, where an old fingerprint may have to be recognised."""

    # Making and copying one

    def __init__(self, json: str) -> None:
        """From the content of a `tokenizer.json`, native or the `tokenizers` library's."""
        name = "the tokenizer"
        if native.is_native_text(json, name):
            self._start(json)
            return
        with formats.collector_paused():
            self._start(portable.describe(parse_json(json, name), name, self.expand), name)

    @classmethod
    def of(cls, content: Description | str, path: StrPath | None = None) -> "Tokenizer":
        """From a description, or the content of a native file. Errors name `path`."""
        tokenizer = cls.__new__(cls)
        tokenizer._start(content, path)
        return tokenizer

    @classmethod
    def read(cls, source: Source) -> "Tokenizer":
        """From a file that has been found, with the settings of its folder."""
        tokenizer = cls._read_quickly(source)
        tokenizer = tokenizer or cls.of(source.read(cls.expand), source.path)
        tokenizer.config |= source.config()
        tokenizer.encode_special_tokens = tokenizer.config.get("split_special_tokens", False)
        return tokenizer

    @classmethod
    def _read_quickly(cls, source: Source) -> "Tokenizer | None":
        """None unless the source is a clean and sound `.model` file."""
        # The plain reader comes next, and raises these again with the line that is at fault.
        with suppress(FormatError, LimitError, UnicodeError, UnsupportedError):
            if found := read_quickly(source):
                tokenizer = cls.of(found[0])
                tokenizer.config = found[1]
                return tokenizer
        return None

    def _start(self, content: Description | str, path: StrPath | None = None) -> None:
        self._description: Description | None = None
        self._model: described.Model | None = None
        self._shared: dict[str, tuple[Any, bytes]] = {}
        self.config, has_steps = {}, False
        if isinstance(content, Description):
            self._model, self.config = content.model, dict(content.roles)
            has_steps = isinstance(content.splitter, Steps)
            content = native.dumps(native.to_document(content))
        try:
            self._core = Core(content)
        except (FormatError, LimitError, OptionError, UnsupportedError) as error:
            if path is None:
                raise
            # The `tokenizers` library may well run what came from one of its files.
            raise (stock.refusal(path, error) if has_steps else error.at(path)) from None

    @classmethod
    def from_str(cls, json: str) -> "Tokenizer":
        return cls(json)

    @classmethod
    def from_buffer(cls, buffer: bytes) -> "Tokenizer":
        return cls(decode_text(buffer, "the tokenizer"))

    @staticmethod
    def from_file(path: StrPath) -> "Tokenizer":
        return Tokenizer.read(find_source(Path(path)))

    @staticmethod
    def from_pretrained(
        identifier: str, revision: str = "main", token: str | None = None
    ) -> "Tokenizer":
        return Tokenizer.read(find_source(identifier, revision=revision, token=token))

    def __getstate__(self) -> dict[str, Any]:
        as_text = self.encode_special_tokens
        return {"json": self.to_str(), "config": self.config, "encode_special_tokens": as_text}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start(state["json"])
        self.config = state["config"]
        self.encode_special_tokens = state["encode_special_tokens"]

    def __deepcopy__(self, memo: object = None) -> "Tokenizer":
        """It shares this one's tables, which never change, so it costs next to nothing."""
        other = object.__new__(type(self))
        core = Core(self.core)
        vars(other).update(vars(self), _core=core, _shared={}, config=dict(self.config))
        return other

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return f"<hfbound.Tokenizer of {self.vocab_size:,} tokens>"

    # What it has beyond `tokenizers.Tokenizer`

    def encode_ordinary(self, text: str | bytes) -> list[int]:
        """The ids of `text`, in which special tokens are plain text.

        >>> hfbound.load("boundless.model").encode_ordinary(" of the a")
        [257, 248]
        """
        return self.core.encode_ids(text, True)

    def encode_ids(
        self,
        text: str,
        allowed_special: Literal["all", "none", "none_raise"] | Collection[str] = "none_raise",
    ) -> list[int]:
        """The ids of `text`, in which the allowed special tokens get their ids.

        The others are plain text, except that `"none_raise"` makes them an error.

        >>> hfbound.load("boundless.model").encode_ids("a<|endoftext|>", "all")
        [97, 261]
        """
        if allowed_special == "all" or allowed_special == "none":
            return self.core.encode_ids(text, allowed_special == "none")
        if allowed_special == "none_raise":
            if (token := self.core.find_special(text)) is not None:
                raise TextError(
                    f"the text holds the special token {token!r}: pass allowed_special='all' or "
                    f"{ {token} } for its id, or allowed_special='none' to encode it as text"
                )
            return self.encode_ordinary(text)
        if isinstance(allowed_special, str):
            raise OptionError("allowed_special is 'all', 'none', 'none_raise' or a set of tokens")
        return self.core.encode_allowing(text, list(allowed_special))

    def encode_arrays(
        self, texts: Iterable[str | bytes], threads: int | None = None, *, special: bool = False
    ) -> "Arrays":
        """`(ids, offsets)`: the ordinary ids of text `i` are `ids[offsets[i]:offsets[i + 1]]`.

        >>> ids, offsets = hfbound.load("boundless.model").encode_arrays([" of the", "ab"])
        >>> ids.tolist(), offsets.tolist()
        ([257, 97, 98], [0, 1, 3])
        """
        if isinstance(texts, str | bytes):
            raise TypeError("expected a list of texts, not one text")
        return self.core.encode_arrays(list(texts), thread_count(threads), not special)

    def encode_arrow(self, column: Any, threads: int | None = None) -> Any:
        """An Arrow column of strings as Arrow lists of their ordinary ids. Nulls stay null.

        >>> import pyarrow
        >>> column = pyarrow.array([" of the", None])
        >>> hfbound.load("boundless.model").encode_arrow(column).to_pylist()
        [[257], None]
        """
        from hfbound._tokenizer.arrow import encode_column

        return encode_column(self.core, column, thread_count(threads))

    def count(self, text: str | bytes, special: bool = False) -> int:
        """The number of ordinary tokens in `text`."""
        return self.core.count(text, not special)

    def pieces(self, text: str | bytes) -> list[bytes]:
        """Each ordinary token's bytes. A template gives those of its fixed parts."""
        return list(map(self.core.token_bytes, self.encode_ordinary(text)))

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """The exact bytes of `ids`, special tokens included. An unknown id is an error.

        >>> hfbound.load("boundless.model").decode_bytes([257, 193])
        b' of the\\xc3'
        """
        return self.core.decode_bytes(ids)

    def chunk(
        self,
        text: "Text",
        budget: int,
        boundary: str = "auto",
        language: str | None = None,
        *,
        tolerance: float | None = None,
        overlap: int = 0,
    ) -> "list[Chunk[Text]]":
        """Cut `text` into chunks that each take at most `budget` tokens when encoded alone.

        `boundary` is `auto`, `line` or `none`, and `language` a name or an extension, such as `py`.
        `tolerance` is the share of the budget that may be given up to end at a boundary.

        >>> [part.text for part in hfbound.load("boundless.model").chunk("a b\\nc d", 5)]
        ['a b\\n', 'c d']
        """
        from hfbound._text.chunk import chunk

        return chunk(self, text, budget, boundary, language, tolerance, overlap)

    def to_html(self, text: str | bytes, beside: Mapping[str, Any] | None = None) -> str:
        """A page that colours the tokens of `text`, and that notebooks show as it is.

        `beside` names more tokenizers, hfbound's or Hugging Face's, to show side by side.
        """
        from hfbound._text.view import View, page

        named = [("", self), *(beside or {}).items()]
        return page([View(copy_of(tokenizer, name), text) for name, tokenizer in named])

    def train(self, files: Iterable[StrPath], trainer: Any = None, **options: Any) -> None:
        """Replace the model by one of the same family, size and settings, trained on `files`.

        The options of `hfbound.train` change those, as does a `trainer` of `tokenizers`.
        """
        from hfbound._train import retrain

        corpus = retrain.files(files)
        vars(self).update(vars(retrain.replacement(self, corpus, trainer, options)))

    def train_from_iterator(
        self,
        iterator: Iterable[Any],
        trainer: Any = None,
        length: int | None = None,
        **options: Any,
    ) -> None:
        """Like `train`, on texts or batches of texts. `length` is their number, for progress."""
        from hfbound._train import retrain

        corpus = retrain.texts(iterator, length)
        vars(self).update(vars(retrain.replacement(self, corpus, trainer, options)))

    def to_transformers(self) -> "HfboundTokenizerFast":
        """A copy of this tokenizer as a `PreTrainedTokenizerFast`."""
        from hfbound._integrations.transformers import HfboundTokenizerFast

        tokens = self.setting("added_tokens")
        special = {token["content"]: token["id"] for token in tokens if token["special"]}
        settings = settings_for(special, self.config)
        return HfboundTokenizerFast(tokenizer_object=self, **settings)

    def save_pretrained(
        self, dir: StrPath, target: str = "auto", *, allow_differences: bool = False
    ) -> str:
        """Write a folder that AutoTokenizer loads, and tell which kind: `portable` or `native`.

        >>> hfbound.load("boundless.model").save_pretrained("folder")
        'portable'
        """
        from hfbound.conversion.folder.writer import save

        return save(self, Path(dir), target, allow_differences)

    def export(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the tokenizer in the format of its source. Replacing a file takes `overwrite`."""
        formats.write(self.description, path, overwrite)

    # What the features ask of it; see `AnyTokenizer`.

    @property
    def core(self) -> Core:
        if self._shared:
            self._follow_shared()
        return self._core

    @property
    def description(self) -> Description:
        """The tokenizer as it is now. It is the same object until the tokenizer changes."""
        self._follow_shared()
        if self._description is None:
            names = ("pre_tokenizer", "added_tokens", *native.COMPONENTS)
            settings = {name: self.setting(name) for name in names}
            self._description = native.around(self._parsed_model(), settings)
        return self._description

    def _parsed_model(self) -> described.Model:
        if self._model is None:  # Until now, Rust alone has read a native file.
            self._model = native.model_from(json.loads(self._core.setting_json("model")))
        return self._model

    @property
    def family(self) -> str:
        return self.description.family

    @property
    def vocab_size(self) -> int:
        return self.core.vocab_size(True)

    @property
    def added_tokens(self) -> dict[int, Token]:
        return self.description.tokens

    def ids(self, text: str | bytes, special: bool = False) -> list[int]:
        return self.core.encode_ids(text, not special)

    def locate(self, text: str | bytes, special: bool = False) -> tuple[list[int], list[Span]]:
        return self.core.locate(text, not special)

    def token_bytes(self, id_: int) -> bytes:
        return self.core.token_bytes(id_)

    def ids_around(self) -> tuple[list[int], list[int]]:
        plain = copy(self)
        plain.no_truncation()
        plain.no_padding()
        return ids_around(plain.encode_batch(["a"])[0])

    def setting(self, name: str) -> Any:
        return json.loads(self.core.setting_json(name))

    def set(self, name: str, value: object) -> None:
        """The inverse of `setting`."""
        self._core.set_json(name, json.dumps(value))
        self._shared.pop(name, None)
        self._description = None

    def set_prefix_space(self, on: bool) -> None:
        """Whether a text that does not start with a space gets one, as GPT-2 can have it."""
        splitter = splitter_from(self.setting("pre_tokenizer"))
        if splitter is not None:
            self.set("pre_tokenizer", saved_splitter(splitter.with_prefix_space(on)))
        elif on:
            raise UnsupportedError("a tokenizer with no pre-tokenizer cannot add a prefix space")

    def fingerprint(self) -> str:
        description = self.description
        if not isinstance(description.splitter, Steps):
            return fingerprint.of_description(description)
        # The same as on the `tokenizers` library, which fills in what a file leaves out.
        return LibraryTokenizer(native.dumps(stock.to_document(description))).fingerprint()

    def has_fingerprint(self, sha256: str) -> bool:
        if sha256 == self.fingerprint() or sha256 in fingerprint.earlier_ones(self.description):
            return True
        if not native.is_stock_text(text := self.file_content.decode("utf-8-sig", "replace")):
            return False
        # Release 0.1.0 ran a checkpoint on the `tokenizers` library, and took its fingerprint.
        as_then = LibraryTokenizer(text, self.name)
        known = as_then.special_tokens
        as_then.add_special_tokens([token for token in self.special_tokens if token not in known])
        return sha256 == as_then.fingerprint()

    # From here on, the interface of `tokenizers.Tokenizer`, whose documentation applies.

    def encode(
        self,
        sequence: str | Sequence[str],
        pair: str | Sequence[str] | None = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
    ) -> Encoding:
        if not is_pretokenized and not isinstance(sequence, str):
            raise TypeError(f"expected a str, not {type(sequence).__name__}")
        both = sequence if pair is None else (sequence, pair)
        return self.core.encode_batch([both], is_pretokenized, add_special_tokens)[0]

    def encode_batch(
        self, input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        return self.core.encode_batch(input, is_pretokenized, add_special_tokens)

    encode_batch_fast = encode_batch  # Offsets cost nothing until they are read.

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        return self.core.decode(ids, skip_special_tokens, False)

    def decode_batch(
        self, sequences: Iterable[Iterable[int]], skip_special_tokens: bool = True
    ) -> list[str]:
        return [self.decode(ids, skip_special_tokens) for ids in sequences]

    async def async_encode(self, *args: Any, **kwargs: Any) -> Encoding:
        from asyncio import to_thread

        return await to_thread(self.encode, *args, **kwargs)

    async def async_encode_batch(self, *args: Any, **kwargs: Any) -> list[Encoding]:
        from asyncio import to_thread

        return await to_thread(self.encode_batch, *args, **kwargs)

    async_encode_batch_fast = async_encode_batch

    async def async_decode_batch(self, *args: Any, **kwargs: Any) -> list[str]:
        from asyncio import to_thread

        return await to_thread(self.decode_batch, *args, **kwargs)

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        return self.core.post_process(encoding, pair, add_special_tokens)

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return self.core.num_special_tokens_to_add(is_pair)

    # The vocabulary

    def token_to_id(self, token: str) -> int | None:
        return self.core.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self.core.id_to_token(id)

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        return self.core.vocab(with_added_tokens)

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self.core.vocab_size(with_added_tokens)

    def get_added_tokens_decoder(self) -> dict[int, "AddedToken"]:
        from tokenizers import AddedToken

        decoder: dict[int, AddedToken] = {}
        for entry in self.setting("added_tokens"):
            decoder.setdefault(entry.pop("id"), AddedToken(**entry))
        return decoder

    def add_tokens(self, tokens: Sequence["str | AddedToken"]) -> int:
        return self.add_entries(entries_of(tokens))

    def add_special_tokens(self, tokens: Sequence["str | AddedToken"]) -> int:
        return self.add_entries(entries_of(tokens, special=True))

    def add_entries(self, entries: list[Token]) -> int:
        """Add entries of `added_tokens`, whose ids are ignored. Gives how many changed anything."""
        self._description = None
        return self.core.add_tokens_json(json.dumps(entries))

    @property
    def encode_special_tokens(self) -> bool:
        return bool(self.setting("encode_special_tokens"))

    @encode_special_tokens.setter
    def encode_special_tokens(self, as_text: bool) -> None:
        self.set("encode_special_tokens", bool(as_text))

    # Truncation and padding

    @property
    def truncation(self) -> dict[str, Any] | None:
        if (saved := self.setting("truncation")) is None:
            return None
        return dict(
            saved,
            strategy=_argument_name(_STRATEGIES, saved["strategy"]),
            direction=_argument_name(_DIRECTIONS, saved["direction"]),
        )

    def enable_truncation(
        self,
        max_length: int,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
    ) -> None:
        saved = {
            # Where a model has no limit, transformers says that it is 10³⁰.
            "max_length": min(_whole("max_length", max_length), sys.maxsize),
            "stride": _whole("stride", stride),
            "strategy": _saved_name(_STRATEGIES, strategy),
            "direction": _saved_name(_DIRECTIONS, direction),
        }
        self.set("truncation", saved)

    def no_truncation(self) -> None:
        self.set("truncation", None)

    @property
    def padding(self) -> dict[str, Any] | None:
        if (saved := self.setting("padding")) is None:
            return None
        strategy = saved.pop("strategy")
        length = strategy["Fixed"] if isinstance(strategy, dict) else None
        return dict(saved, length=length, direction=_argument_name(_DIRECTIONS, saved["direction"]))

    def enable_padding(
        self,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> None:
        multiple = pad_to_multiple_of
        saved = {
            "strategy": "BatchLongest" if length is None else {"Fixed": _whole("length", length)},
            "direction": _saved_name(_DIRECTIONS, direction),
            "pad_to_multiple_of": multiple and _whole("pad_to_multiple_of", multiple),
            "pad_id": _whole("pad_id", pad_id),
            "pad_type_id": _whole("pad_type_id", pad_type_id),
            "pad_token": pad_token,
        }
        self.set("padding", saved)

    def no_padding(self) -> None:
        self.set("padding", None)

    # Components

    normalizer = _Component()
    post_processor = _Component()
    decoder = _Component()

    def _share(self, name: str, component: Any) -> Any:
        """Keep the component that the caller gets, since they may change it in place."""
        if component is None:
            return None
        return self._shared.setdefault(name, (component, component.__getstate__()))[0]

    def _follow_shared(self) -> None:
        for name, (component, state) in [*self._shared.items()]:
            if component.__getstate__() != state:
                setattr(self, name, component)

    @property
    def model(self) -> Model:
        return Model(self.core)

    @property
    def pre_tokenizer(self) -> Any:
        """An `hfbound.PreTokenizer`, or the Hugging Face one that it came with."""
        if (saved := self.setting("pre_tokenizer")) is None:
            return None
        if saved["type"] == Steps.TYPE:
            steps = saved["steps"]
            whole = steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": steps}
            return self._share("pre_tokenizer", stock.component_of("pre_tokenizer", whole))
        pre_tokenizer = PreTokenizer.__new__(PreTokenizer)
        pre_tokenizer.__setstate__(json.dumps(saved))
        return pre_tokenizer

    @pre_tokenizer.setter
    def pre_tokenizer(self, pre_tokenizer: Any) -> None:
        if isinstance(pre_tokenizer, PreTokenizer | None):
            self.set("pre_tokenizer", saved_component(pre_tokenizer, "pre_tokenizer"))
        elif stock.holds(self._parsed_model()):
            steps = stock.steps_of(saved_component(pre_tokenizer, "pre_tokenizer"))
            self.set("pre_tokenizer", saved_splitter(Steps(steps)))
            self._share("pre_tokenizer", pre_tokenizer)
        else:
            raise OptionError("this model takes an hfbound.PreTokenizer, not one of tokenizers")

    # Saving

    def to_str(self, pretty: bool = False) -> str:
        """The native `tokenizer.json`."""
        return self.core.to_json(pretty)

    def save(self, path: StrPath, pretty: bool = True) -> None:
        """Write the native `tokenizer.json` alone; `save_pretrained` writes a whole folder."""
        write_files({Path(path): self.to_str(pretty)})
