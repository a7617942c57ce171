# VoxCPM2 behind vLLM-Omni, which fixes cfg_value at 2.0.
#   vllm serve openbmb/VoxCPM2 --omni --port 8091
default_model: voxcpm2
engines:
  voxcpm2:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 8
    options:
      servers: ["http://127.0.0.1:8091"]
