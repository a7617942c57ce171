# Every setting and its default. A file given with --config overrides these, and the environment
# overrides both: `work.lease_seconds` is RHAPSODE_WORK__LEASE_SECONDS.

# Embedded data, scratch files and logs.
home: ~/.rhapsode
# postgresql://user:password@host/name. Unset: SQLite, in the home.
database_url: null
# redis://host:6379/0, or rediss:// for TLS. Unset: a file in the home.
broker_url: null
# s3://bucket/prefix, with the standard AWS_* variables, or file:///folder. Unset: in the home.
storage_url: null

database:
  # The most connections that one process opens. docs/deploy.md says how many a deployment needs.
  pool_size: 15
  # How long to wait for a connection, if the pool or the server has none free, before a 503.
  wait_seconds: 30

s3:
  # The address at which clients reach S3, if it is not the one that the service uses.
  public_endpoint: null
  # How long a presigned link works.
  link_seconds: 3600

# The engine for a request that names neither a model nor a voice.
default_model: piper

engines:
  piper:
    entry: models.catalog.piper:PiperEntry
    # The device types that serve this engine. With no live worker, jobs wait on the first.
    # An empty list switches the engine off.
    devices: [cpu]
    # The most segments in one batch.
    batch_size: 8
    # The voice for a book, job or row that has a language and names no voice. A language with its
    # region wins over the language alone. Without an entry, default_voice is used.
    language_voices:
      de: de_DE-thorsten-medium
      es: es_ES-davefx-medium
      es-MX: es_MX-ald-medium
      fr: fr_FR-siwis-medium
      it: it_IT-paola-medium
      pt: pt_BR-faber-medium
      pt-PT: pt_PT-tugão-medium
    options:
      default_voice: en_US-ljspeech-medium
      # The Hugging Face repository that voices come from.
      repository: rhasspy/piper-voices
      # A folder of your own voices, each NAME.onnx beside NAME.onnx.json. It is searched first.
      voices_dir: null
      # How many voices a worker keeps in memory.
      loaded_voices: 8
      # Use kernels made for this processor, where there are any. Otherwise ONNX Runtime runs the
      # voice, at under half the speed. The two differ only by rounding.
      tuned: true
  # These are off until they are given devices: see docs/engines.md and configs/examples. A clip
  # that names no model goes to the first engine listed here that is on and can clone.
  voxcpm2:
    entry: models.catalog.families.voxcpm2:VoxCpmEntry
    devices: []
    options: {model: openbmb/VoxCPM2}
  qwen3:
    entry: models.catalog.families.qwen3:QwenEntry
    devices: []
    options: {model: Qwen/Qwen3-TTS-12Hz-1.7B}
  cosyvoice3:
    entry: models.catalog.families.cosyvoice3:CosyVoiceEntry
    devices: []
    options: {model: FunAudioLLM/Fun-CosyVoice3-0.5B-2512}
  ming:
    entry: models.catalog.families.ming:MingEntry
    devices: []
    options: {model: inclusionAI/Ming-3.0-tts-tiny}
  # The weights of the next three are for non-commercial use only.
  omnivoice:
    entry: models.catalog.families.omnivoice:OmniVoiceEntry
    devices: []
    options: {model: k2-fsa/OmniVoice}
  fish:
    entry: models.catalog.families.fish:FishEntry
    devices: []
    options: {model: fishaudio/s2-pro}
  voxtral:
    entry: models.catalog.families.voxtral:VoxtralEntry
    devices: []
    options: {model: mistralai/Voxtral-4B-TTS-2603}
  kokoro:
    entry: models.catalog.kokoro:KokoroEntry
    devices: [cpu, cuda, rocm, xpu, mps]
    batch_size: 8
    language_voices: {es: ef_dora, fr: ff_siwis, hi: hf_alpha, it: if_sara, pt: pf_dora}
    platforms:
      cuda: {batch_size: 64}
      rocm: {batch_size: 64}
      xpu: {batch_size: 16}
      mps: {batch_size: 16}
    options:
      default_voice: af_heart
      # A folder of voice packs, each named like af_heart.bin. It is searched first.
      voices_dir: null
      # The precision of the decoder's convolutions on an accelerator. auto is float16.
      dtype: auto

# What OpenAI's names stand for at /v1/audio/speech.
openai:
  # The engine for each model. Unset: the one that has the voice, or else default_model.
  models:
    tts-1: null
    tts-1-hd: null
    gpt-4o-mini-tts: null
  # Each voice on each engine. An engine that is not listed uses its default voice.
  voices:
    alloy: {kokoro: af_alloy}
    ash: {kokoro: am_fenrir, piper: en_US-john-medium}
    ballad: {kokoro: bm_george, piper: en_US-john-medium}
    cedar: {kokoro: am_michael, piper: en_US-john-medium}
    coral: {kokoro: af_bella}
    echo: {kokoro: am_echo, piper: en_US-john-medium}
    fable: {kokoro: bm_fable, piper: en_GB-cori-high}
    marin: {kokoro: af_heart}
    nova: {kokoro: af_nova}
    onyx: {kokoro: am_onyx, piper: en_US-john-medium}
    sage: {kokoro: af_sarah}
    shimmer: {kokoro: af_sky}
    verse: {kokoro: am_puck, piper: en_US-john-medium}
  # For a client that always sends instructions: drop those that the engine cannot follow, with a
  # warning, and do not refuse the request.
  drop_instructions: false
  # Open WebUI sends no key when it lists models and voices. With this, its two lists need none,
  # and then show only the engines and their stock voices.
  lists_without_key: false

# Whisper, which transcribes a reference clip that comes without its text, and proof-listens.
asr:
  # A Hugging Face repository, or a folder with config.json and model.safetensors.
  # Unset: openai/whisper-base, except that an accelerator transcribes reference clips with
  # openai/whisper-large-v3-turbo.
  model: null
  # The device type that runs it. Unset: the job's own.
  device: null
  # eager: loaded when a worker starts. lazy: at first need. off: such a request is refused.
  mode: lazy
  # After this long without work, it is unloaded, and so are the encoders.
  idle_seconds: 300

proof:
  # Which jobs Whisper listens to, if they do not set `proof`. auto: those in a model that can skip
  # or repeat words. always: all. off: none, and one that asks for it is refused.
  mode: auto
  # How many more takes a sentence gets when one fails a check.
  retakes: 2
  # A take outside these paces, at speed 1, fails. A narrator says about 12.
  min_letters_per_second: 3
  max_letters_per_second: 40

# Fetching a clip from a URL.
fetch:
  # Networks that clips and webhooks may reach besides the public internet, as ["10.2.0.0/16"].
  allow: []
  # The time allowed for the whole fetch, with its redirects.
  timeout_seconds: 30
  max_redirects: 3

cast:
  # The voices that --full-cast chooses from, with the best first. It takes the job's model, or else
  # the first here that is installed and speaks the book's language.
  voices:
    kokoro:
      female: [af_heart, af_bella, bf_emma, af_aoede, af_kore, af_sarah, bf_isabella, af_nova,
               af_sky, bf_alice, bf_lily, af_jessica, af_river, ef_dora, ff_siwis, if_sara, pf_dora]
      male: [am_michael, am_fenrir, bm_george, am_puck, bm_fable, bm_lewis, bm_daniel, am_echo,
             am_eric, am_liam, am_onyx, am_adam, em_alex, em_santa, im_nicola, pm_alex, pm_santa,
             "ff_siwis(11)+am_onyx(9)"]  # Kokoro has no male French voice, so this is a blend.
      # For lines whose speaker is doubtful.
      neutral: [af_alloy]
    piper:
      female: [en_US-ljspeech-medium, en_GB-cori-high, de_DE-kerstin-low, de_DE-ramona-low,
               es_AR-daniela-high, fr_FR-siwis-medium, it_IT-paola-medium]
      male: [en_US-john-medium, de_DE-thorsten-medium, de_DE-karlsson-low, es_ES-davefx-medium,
             fr_FR-tom-medium, it_IT-riccardo-x_low, pt_BR-faber-medium, pt_BR-cadu-medium]
  # A language model to ask about doubtful lines. Passages of the book are sent to it.
  llm:
    # An OpenAI-compatible endpoint, such as http://localhost:11434/v1. Unset: none is asked.
    url: null
    model: null
    api_key: null
    # The time allowed for each request.
    timeout_seconds: 120

# Silence between pieces of speech at speed 1, in seconds.
pauses:
  clause: 0.1
  line: 0.2  # At the end of a line of verse.
  sentence: 0.3
  paragraph: 0.7
  scene: 1.8

# What --credits says, by the language of the narrator's voice. A sentence is left out if the book
# lacks a detail that it needs. Each line is followed by a paragraph's pause.
credits:
  en:
    opening: |
      {title}. {subtitle}. Book {series_number} of {series}.
      Written by {author}.
      Narrated by {narrator}. This audiobook is read by an AI voice.
    closing: |
      This has been {title}. Written by {author}.
      Narrated by {narrator}. This audiobook was read by an AI voice.
      {copyright}. Published by {publisher}.
      The end.
  de:
    opening: |
      {title}. {subtitle}. {series}, Band {series_number}.
      Von {author}. Dieses Hörbuch wird von einer künstlichen Stimme gelesen.
    closing: |
      Sie hörten {title}. Von {author}.
      {copyright}. Erschienen bei {publisher}. Ende.
  es:
    opening: |
      {title}. {subtitle}. {series}, libro {series_number}.
      Escrito por {author}. Este audiolibro está narrado por una voz artificial.
    closing: |
      Ha escuchado {title}. Escrito por {author}.
      {copyright}. Publicado por {publisher}. Fin.
  fr:
    opening: |
      {title}. {subtitle}. {series}, tome {series_number}.
      Écrit par {author}. Ce livre audio est lu par une voix de synthèse.
    closing: |
      Vous venez d'écouter {title}. Écrit par {author}.
      {copyright}. Publié par {publisher}. Fin.
  it:
    opening: |
      {title}. {subtitle}. {series}, libro {series_number}.
      Scritto da {author}. Questo audiolibro è letto da una voce artificiale.
    closing: |
      Avete ascoltato {title}. Scritto da {author}.
      {copyright}. Pubblicato da {publisher}. Fine.
  pt:
    opening: |
      {title}. {subtitle}. {series}, livro {series_number}.
      Escrito por {author}. Este audiolivro é narrado por uma voz artificial.
    closing: |
      Você ouviu {title}. Escrito por {author}.
      {copyright}. Publicado por {publisher}. Fim.

work:
  # How long a batch should take. A new job waits about this long for its turn.
  batch_seconds: 1.0
  # How long a worker with no heartbeat keeps its work before another takes it.
  lease_seconds: 15
  # A worker that makes no progress for this long is restarted.
  stall_seconds: 300
  # How long every worker must fail to download or load a voice before its rows fail.
  load_patience_seconds: 60
  # How often a segment or chapter may fail before its row does.
  max_attempts: 3
  # Memory to allow for each CPU worker when choosing how many to start.
  worker_memory_mb: 1400
  # Workers for engines behind HTTP. Each keeps one job's batch in flight on every server.
  remote_workers: 4
  # After this long without work, a worker unloads the models that need torch.
  idle_seconds: 900

# docs/reference/limits.md lists these with the fixed ones.
limits:
  # The largest request body, and so the largest manuscript.
  body_mb: 64
  # The largest reference clip.
  reference_mb: 40
  # Long polls and streams that one owner may have open, in each API process.
  open_requests: 5000
  # Books that each API process plans at a time, each in a process of its own, for requests that
  # wait for the plan. The others wait their turn.
  books_at_once: 4

# A key for the owner `admin`, which `rhapsode serve` stores, hashed, if it does not know it yet.
admin_key: null
# The web pages that may call the API with a key, as ["https://app.example.com"].
allowed_origins: []

# What each owner may use. A request beyond it gets a 429. null or off means no limit.
quota:
  # In each API process, for requests that carry a key. A minute's worth may come at once.
  requests_per_minute: 12000
  # An owner with this many unfinished jobs, or hours of audio still to make, can add no more.
  queued_jobs: 20000
  queued_hours: 20000
# Exceptions by owner, such as {trial: {queued_hours: 10}}.
owner_quotas: {}

webhooks:
  # How long a receiver has to answer.
  timeout_seconds: 20
  # The waits between attempts. These add up to about three days.
  retry_seconds: [5, 30, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400]

retention:
  # Jobs, and their files, are removed this long after they end. null or off: never.
  job_days: null
  # A project is removed this long after its last edit or render. null or off: never.
  # One that nobody has edited also goes with the last of its jobs, once it is job_days old.
  project_days: null
  # The takes kept for rendering again. Those unused for longest go first. null or off: no limit.
  cache_gb: null
  # A blob that no row names may be an upload under way, so it is left this long: 1 or more.
  stray_hours: 24
  # How often a running service does what `rhapsode gc` does. null or off: never.
  gc_minutes: 60

# json, text, or auto: text on a terminal and JSON elsewhere.
log_format: auto
