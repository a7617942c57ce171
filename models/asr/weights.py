"""Loads the hub's Whisper weights, which have transformers' names, into openai-whisper."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from whisper.model import AudioEncoder, ModelDimensions, TextDecoder, Whisper

_RENAMES = (
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"\.self_attn_layer_norm", ".attn_ln"),
    (r"\.encoder_attn_layer_norm", ".cross_attn_ln"),
    (r"\.final_layer_norm", ".mlp_ln"),
    (r"\.self_attn\.", ".attn."),
    (r"\.encoder_attn\.", ".cross_attn."),
    (r"\.q_proj", ".query"),
    (r"\.k_proj", ".key"),
    (r"\.v_proj", ".value"),
    (r"\.out_proj", ".out"),
    (r"\.fc1", ".mlp.0"),
    (r"\.fc2", ".mlp.2"),
    (r"\.embed_tokens", ".token_embedding"),
    (r"\.embed_positions\.weight", ".positional_embedding"),
    (r"^encoder\.layer_norm", "encoder.ln_post"),
    (r"^decoder\.layer_norm", "decoder.ln"),
)


def load_whisper(config: dict[str, Any], weights: Path, device: torch.device) -> Whisper:
    """Load in half precision on an accelerator, except the norms, which stay in float32."""
    model = _skeleton(config)
    state = {}
    with safe_open(weights, "pt") as file:
        for name in set(file.keys()) - {"proj_out.weight"}:  # It is a copy of the token embedding.
            ours = _rename(name)
            is_full = device.type == "cpu" or re.search(r"ln(_post)?\.", ours)
            state[ours] = file.get_tensor(name).to(device, torch.float32 if is_full else torch.half)
    model.load_state_dict(state, assign=True)
    size = model.dims.n_text_ctx
    model.decoder.mask = torch.full((size, size), -torch.inf, device=device).triu(1)
    return model.eval()


def _skeleton(config: dict[str, Any]) -> Whisper:
    """Build the model without weights. Random ones take seconds, and move the global generator."""
    audio = (
        config["max_source_positions"],
        config["d_model"],
        config["encoder_attention_heads"],
        config["encoder_layers"],
    )
    text = (
        config["vocab_size"],
        config["max_target_positions"],
        config["d_model"],
        config["decoder_attention_heads"],
        config["decoder_layers"],
    )
    # Whisper's own constructor makes a sparse tensor, which the meta device cannot.
    model = Whisper.__new__(Whisper)
    torch.nn.Module.__init__(model)
    model.dims = ModelDimensions(config["num_mel_bins"], *audio, *text)
    with torch.device("meta"):
        model.encoder = AudioEncoder(config["num_mel_bins"], *audio)
        model.decoder = TextDecoder(*text)
    return model


def _rename(name: str) -> str:
    for theirs, ours in _RENAMES:
        name = re.sub(theirs, ours, name)
    return name
