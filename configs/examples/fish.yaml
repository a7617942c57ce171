# Fish Speech S2 Pro. Its weights are for non-commercial use only (Fish Audio Research License).
#   vllm serve fishaudio/s2-pro --omni --port 8091
default_model: fish
engines:
  fish:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 4
    options:
      servers: ["http://127.0.0.1:8091"]
