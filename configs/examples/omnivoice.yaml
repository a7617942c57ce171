# OmniVoice in process. Its weights are for non-commercial use only (CC-BY-NC).
#   pip install '.[omnivoice]'
#   rhapsode doctor --engine omnivoice --config configs/examples/omnivoice.yaml
default_model: omnivoice
engines:
  omnivoice:
    devices: [cuda, rocm, xpu, mps, cpu]
    batch_size: 8
    options:
      # A repository on Hugging Face, or a folder.
      model: k2-fsa/OmniVoice
    platforms:
      # Apple's GPU shares its memory with everything else.
      mps: {batch_size: 2}
