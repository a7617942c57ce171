# Qwen3-TTS has a checkpoint for each task. Run those that you need. Without `base`, a designed
# voice cannot be held steady through a book.
#   vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --omni --port 8091
#   vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-VoiceDesign --omni --port 8092
#   vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-Base --omni --port 8093
default_model: qwen3
engines:
  qwen3:
    devices: [remote]
    # Requests that one worker keeps in flight on each server.
    batch_size: 16
    options:
      servers:
        custom_voice: ["http://127.0.0.1:8091"]
        voice_design: ["http://127.0.0.1:8092"]
        base: ["http://127.0.0.1:8093"]
