# OmniVoice behind vLLM-Omni. Its weights are for non-commercial use only (CC-BY-NC).
#   vllm serve k2-fsa/OmniVoice --omni --port 8091 --trust-remote-code
default_model: omnivoice
engines:
  omnivoice:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 8
    options:
      servers: ["http://127.0.0.1:8091"]
