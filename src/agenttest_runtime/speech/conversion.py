"""Whisper's published weights as an 8-bit CTranslate2 model, with no need of torch."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from agenttest_runtime.audio.samples import Array
from agenttest_runtime.speech.models import model_file, own_folder


def converted(repository: str, folder: str | None) -> Path:
    """The converted model's folder. It appears whole or not at all, so processes may race to make it."""
    place = own_folder(folder) / f"{repository}-int8"
    if not place.is_dir():
        names = ("model.safetensors", "config.json", "generation_config.json", "tokenizer.json")
        files = [model_file(repository, name, folder) for name in names]
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
            made = Path(scratch, "model")
            made.mkdir()
            _spec(*files).save(str(made))
            shutil.copyfile(files[-1], made / "tokenizer.json")
            try:
                made.rename(place)
            except OSError:
                if not place.is_dir():
                    raise
    return place


def _tensors(path: Path) -> dict[str, Array]:
    content = np.memmap(path, np.uint8, "r")
    start = 8 + int(content[:8].view("<u8")[0])
    index = json.loads(content[8:start].tobytes())
    index.pop("__metadata__", None)
    return {
        name.removeprefix("model."): np.array(
            content[start:][slice(*entry["data_offsets"])].view({"F32": "<f4", "F16": "<f2"}[entry["dtype"]]),
            np.float32,
        ).reshape(entry["shape"])
        for name, entry in index.items()
    }


def _spec(weights: Path, config: Path, generation: Path, tokenizer: Path) -> Any:
    tensors, sizes, decoding = _tensors(weights), json.loads(config.read_bytes()), json.loads(generation.read_bytes())

    def linear(part: Any, *names: str) -> None:
        matrices = [tensors[f"{name}.weight"] for name in names]
        part.weight = np.concatenate(matrices)
        no_bias = np.zeros(len(matrices[0]), np.float32)
        part.bias = np.concatenate([tensors.get(f"{name}.bias", no_bias) for name in names])

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def attention(part: Any, name: str, *fused: str) -> None:
        for layer, letters in zip(part.linear[:-1], fused, strict=True):
            linear(layer, *(f"{name}.{letter}_proj" for letter in letters))
        linear(part.linear[-1], f"{name}.out_proj")
        norm(part.layer_norm, f"{name}_layer_norm")

    spec = WhisperSpec(*(sizes[f"{s}_{key}"] for s in ("encoder", "decoder") for key in ("layers", "attention_heads")))
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = tensors[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "qkv")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensors["decoder.embed_tokens.weight"]

    numbers = Tokenizer.from_file(str(tokenizer)).get_vocab()
    words = sorted(numbers, key=numbers.__getitem__)
    spec.register_vocabulary(words + [f"<|{step / 50:.2f}|>" for step in range(sizes["vocab_size"] - len(words))])
    spec.config.suppress_ids = decoding["suppress_tokens"]
    spec.config.suppress_ids_begin = decoding["begin_suppress_tokens"]
    spec.config.alignment_heads = decoding["alignment_heads"]
    spec.config.lang_ids = sorted(decoding.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    return spec
