# CosyVoice3 only clones, so it is not made the default. Every clip goes to it.
#   vllm serve FunAudioLLM/Fun-CosyVoice3-0.5B-2512 --omni --port 8091 --trust-remote-code
engines:
  cosyvoice3:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 8
    options:
      servers: ["http://127.0.0.1:8091"]
