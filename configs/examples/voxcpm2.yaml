# VoxCPM2 in process. It takes about 8 GB, and its package does not run on xpu.
#   pip install '.[voxcpm]'
#   rhapsode doctor --engine voxcpm2 --config configs/examples/voxcpm2.yaml
default_model: voxcpm2
engines:
  voxcpm2:
    devices: [cuda, rocm, mps, cpu]
    options:
      # A repository on Hugging Face, or a folder.
      model: openbmb/VoxCPM2
