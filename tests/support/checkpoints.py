"""Tiny checkpoints with random weights, in the layouts of OmniVoice and VoxCPM2."""

import json

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers


def make_omnivoice(folder):
    from omnivoice import OmniVoice, OmniVoiceConfig
    from transformers import (
        DacConfig,
        DacFeatureExtractor,
        HiggsAudioV2TokenizerConfig,
        HiggsAudioV2TokenizerModel,
        HubertConfig,
        PreTrainedTokenizerFast,
        Qwen3Config,
    )

    torch.manual_seed(0)
    symbols = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({symbol: n for n, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    ends = [
        f"<|{part}_{end}|>" for part in ("lang", "instruct", "text") for end in ("start", "end")
    ]
    tokenizer.add_special_tokens(["<|denoise|>", *ends])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    llm = Qwen3Config(vocab_size=1088, hidden_size=16, num_key_value_heads=1, head_dim=8, **sizes)
    model = OmniVoice(OmniVoiceConfig(llm_config=llm))
    _scatter(model)
    model.save_pretrained(folder)
    ratios = [8, 5, 4, 2, 3]
    codec = HiggsAudioV2TokenizerModel(
        HiggsAudioV2TokenizerConfig(
            target_bandwidths=[0.5, 1, 1.5, 2],
            codebook_dim=8,
            acoustic_model_config=DacConfig(
                encoder_hidden_size=2,
                decoder_hidden_size=64,
                hidden_size=16,
                downsampling_ratios=ratios,
                upsampling_ratios=ratios,
            ),
            semantic_model_config=HubertConfig(
                hidden_size=16,
                conv_dim=[8] * 7,
                num_conv_pos_embeddings=16,
                num_conv_pos_embedding_groups=2,
                **sizes,
            ),
        )
    )
    _scatter(codec)
    for name, buffer in codec.named_buffers():
        if name.endswith("embed"):
            # Codes of very different sizes, so that the sound rises and falls as speech does.
            buffer.normal_().mul_(torch.randn(len(buffer), 1).exp() / 2)
    codec.acoustic_decoder.conv2.weight.data.mul_(10)  # Or some texts would count as silence.
    codec.save_pretrained(folder / "audio_tokenizer")
    DacFeatureExtractor(sampling_rate=24000, hop_length=960).save_pretrained(
        folder / "audio_tokenizer"
    )


def _scatter(model):
    """transformers starts weights so small that no input would change the output."""
    for module in model.modules():
        if isinstance(module, torch.nn.Linear | torch.nn.Conv1d | torch.nn.ConvTranspose1d):
            torch.nn.init.normal_(module.weight, std=module.weight[0].numel() ** -0.5 / 2)
            if module.bias is not None:
                torch.nn.init.zeros_(module.bias)


def make_voxcpm2(folder):
    """It stops as soon as it may, after four patches of 320 ms."""
    from transformers import LlamaTokenizerFast
    from voxcpm.model.voxcpm2 import VoxCPM2Model, VoxCPMConfig
    from voxcpm.modules.audiovae import AudioVAEV2

    torch.manual_seed(0)
    symbols = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    tokenizer = LlamaTokenizerFast(vocab={symbol: n for n, symbol in enumerate(symbols)}, merges=[])
    tokenizer.save_pretrained(folder)
    rope = {
        "long_factor": [1] * 8,
        "short_factor": [1] * 8,
        "original_max_position_embeddings": 1024,
    }
    sizes = {"hidden_dim": 32, "ffn_dim": 32, "num_heads": 2, "num_layers": 1, "kv_channels": 16}
    config = {
        "architecture": "voxcpm2",
        "dtype": "bfloat16",
        "max_length": 1024,
        "patch_size": 4,
        "feat_dim": 8,
        "residual_lm_num_layers": 1,
        "scalar_quantization_latent_dim": 8,
        "lm_config": {
            "bos_token_id": 1,
            "eos_token_id": 2,
            "hidden_size": 32,
            "intermediate_size": 32,
            "max_position_embeddings": 1024,
            "num_attention_heads": 2,
            "num_hidden_layers": 1,
            "num_key_value_heads": 1,
            "kv_channels": 16,
            "rms_norm_eps": 1e-5,
            "rope_scaling": rope | {"type": "longrope"},
            "rope_theta": 10000,
            "vocab_size": len(symbols),
            "scale_emb": 1,
            "scale_depth": 1,
            "dim_model_base": 32,
        },
        "encoder_config": sizes,
        "dit_config": sizes | {"cfm_config": {}},
        "audio_vae_config": {
            "encoder_dim": 2,
            "latent_dim": 8,
            "decoder_dim": 64,
            "decoder_rates": [8, 6, 5, 4, 2, 2],
        },
    }
    (folder / "config.json").write_text(json.dumps(config))
    parsed = VoxCPMConfig.model_validate(config)
    model = VoxCPM2Model(parsed, tokenizer, AudioVAEV2(parsed.audio_vae_config), device="cpu")
    weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    weights["stop_proj.weight"].zero_()
    weights["stop_proj.bias"].fill_(1)
    weights["stop_head.weight"].zero_()[1] = 1
    codec = {
        name.removeprefix("audio_vae."): weights.pop(name)
        for name in list(weights)
        if name.startswith("audio_vae.")
    }
    for name, tensor in codec.items():
        if name.endswith("bias"):
            tensor.zero_()
        elif name.endswith("weight_g"):
            tensor.mul_(1.2)  # Or it is too quiet to count as sound.
    save_file(codec, folder / "audiovae.safetensors")
    save_file(weights, folder / "model.safetensors")
