"""Downloads SmolLM2-135M-Instruct and writes it as the GGUF file named on the command line."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

target = Path(sys.argv[1])
source = Path(
    snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"],
        cache_dir=target.parent / "huggingface",
    )
)
config, tokenizer, template = (
    json.loads((source / f"{name}.json").read_bytes())
    for name in ("config", "tokenizer", "tokenizer_config")
)


def tensors():
    """A safetensors file is a length, a JSON header and the data. These are bfloat16, which NumPy lacks."""
    data = (source / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            halves = np.frombuffer(data[start + begin : start + end], np.uint16)
            yield (
                name,
                (halves.astype(np.uint32) << 16)
                .view(np.float32)
                .reshape(entry["shape"]),
            )


def paired(weights, heads):
    """llama.cpp rotates neighbouring values of a head, and these weights were trained to rotate its two halves."""
    return (
        weights.reshape(heads, 2, -1, weights.shape[1])
        .swapaxes(1, 2)
        .reshape(weights.shape)
    )


partial = target.with_suffix(".partial")
writer = gguf.GGUFWriter(partial, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types(
    [
        gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL
        for token in tokens
    ]
)
writer.add_token_merges(tokenizer["model"]["merges"])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(template["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, weights in tensors():
    if name.endswith("q_proj.weight"):
        weights = paired(weights, config["num_attention_heads"])
    if name.endswith("k_proj.weight"):
        weights = paired(weights, config["num_key_value_heads"])
    stored = weights.astype(np.float16) if weights.ndim == 2 else weights
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
partial.rename(target)
