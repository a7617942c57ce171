# Voxtral TTS. Its weights are for non-commercial use only (CC-BY-NC-4.0).
#   vllm serve mistralai/Voxtral-4B-TTS-2603 --omni --port 8091
default_model: voxtral
engines:
  voxtral:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 8
    options:
      servers: ["http://127.0.0.1:8091"]
