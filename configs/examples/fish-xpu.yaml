# Fish Speech S2 Pro on an Intel GPU. Its weights are for non-commercial use only.
# There it needs a context of 2,048 tokens and 0.8 of the device's memory. vLLM-Omni's XPU build
# applies both from the `platforms.xpu` block of its deploy/fish_qwen3_omni.yaml: keep that block in
# any file that you give to --deploy-config. A clip of 30 seconds and one segment fit that context.
#   vllm serve fishaudio/s2-pro --omni --port 8091
default_model: fish
engines:
  fish:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 2
    options:
      servers: ["http://127.0.0.1:8091"]
      timeout_seconds: 240
