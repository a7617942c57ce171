# Ming 3.0 TTS Tiny. vLLM-Omni 0.30.0 does not have it: it needs a build with pull request 9198.
#   vllm serve inclusionAI/Ming-3.0-tts-tiny --omni --port 8091
default_model: ming
engines:
  ming:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 8
    options:
      servers: ["http://127.0.0.1:8091"]
