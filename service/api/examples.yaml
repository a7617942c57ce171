# An example of each body in the OpenAPI description, by the name of its schema.

# Requests.
SpeechRequest: {input: Hello from Rhapsode., response_format: mp3, metadata: {order: A-1042}}
SpeechForm: {input: Hello from Rhapsode.}
BookRequest: {file: "chapter,text\nOne,The ferry left at dawn.\n", format: mp3}
JobChange: {priority: 10}
Review: {action: correct, row: 2, text: The ferry left at first light.}
VoiceUpload:
  name: narrator
  consent: The narrator, by the contract of 3 March.
  audio_sample: The bytes of narrator.wav
  ref_text: &transcript The baker opened her shop before the sun was up.
VoiceCorrection: {ref_text: The baker opened her shop before sunrise.}
LiveSpeech: {model: tts-1, voice: alloy, input: Hello from Rhapsode.}
Batch: {items: [{input: Doors closing.}, {input: Mind the gap., speed: 0.9}]}

# Responses.
ErrorResponse:
  error:
    message: "Row 7, pause: 'long' is not a pause. Write seconds, such as 0.5, or 500ms."
    type: invalid_request_error
    param: file
    code: invalid_manuscript
    errors:
      - {row: 7, column: pause, message: "'long' is not a pause. Write seconds, such as 0.5, or 500ms."}
Job: &job
  id: &id job_0668e4d21c3a409f1b7e52c8d0a6e3
  kind: book
  title: ferry
  book: ferry
  project: &project_id project_0668e4d21c3a4071d5a9c03be2f468
  batch: null
  status: succeeded
  stage: null
  parked: false
  progress: {done: 1, total: 1, cached: 0, eta_seconds: 0, fraction: 1}
  proof: {listens: true, waiting: 0, flagged: 1}
  waiting_for: null
  activity: null
  error: null
  warnings: []
  attention: []
  reference: null
  outputs: &outputs
    - name: 01-one.mp3
      title: One
      url: /v1/jobs/job_0668e4d21c3a409f1b7e52c8d0a6e3/outputs/01-one.mp3
      media_type: audio/mpeg
      seconds: 1.7
      size_bytes: 14210
      sha256: &hash 5d41c0a7e93b48f6a2c1d07e6b9f3a584e2d7c10b6a9f8e3d4c5b2a1908f7e6d
      limits: []
  output_count: 1
  outputs_version: 1
  webhook: null
  device: cpu
  priority: 0
  metadata: {order: A-1042}
  created_at: &time "2027-03-04T21:00:00Z"
  started_at: *time
  ended_at: "2027-03-04T21:00:02Z"
BatchRequest: {title: Spring list, size: 40}
RefusedBook: {name: atlas.epub, title: The Atlas, message: The request is larger than 100 MB.}
BatchChange: {size: 41}
JobBatch: &batch
  id: batch_0668e4d21c3a409f1b7e52c8d0a6e3
  title: Spring list
  status: running
  size: 40
  counts: {total: 40, queued: 27, running: 1, succeeded: 11, failed: 1, cancelled: 0, attention: 2}
  fraction: 0.31
  audio_seconds: 351200
  eta_seconds: 9400
  finishes_at: "2026-03-02T05:10:00Z"
  waiting_for: null
  webhook: null
  metadata: {}
  created_at: "2026-03-02T01:20:00Z"
  ended_at: null
BatchEntryPage:
  data:
    - {job: *id, name: ferry.csv, title: The Ferry, folder: the-ferry, status: succeeded,
       outputs_version: 1, idempotency_key: null}
  next_cursor: null
JobBatchPage: {data: [*batch], next_cursor: null}
JobPage: {data: [*job], next_cursor: null}
OutputPage: {data: *outputs, next_cursor: null}
BookDetails: &book
  title: The Last Crossing
  author: Anonymous
  narrator: null
  subtitle: null
  series: Fenland
  series_number: "2"
  publisher: null
  isbn: "9780306406157"
  date: "2027"
  description: null
  copyright: null
  language: en
  cover_media_type: image/jpeg
  left_out: [{kind: imprint, text: First published in 2027., row: null}]
BookScript:
  <<: *book
  chapters:
    - number: 1
      title: One
      estimated_seconds: 1.7
      lines:
        - {row: 2, text: &text The ferry left at 6., spoken: &spoken The ferry left at six., speaker: null, voice: &stock en_US-ljspeech-medium, phonemes: null, confidence: null}
  warnings: []
  estimated_seconds: 1.7
  cast: [{speaker: null, voice: *stock, lines: 1, is_set_by_rows: false}]
  segments: 1
  cached_segments: 0
  render_seconds: 0.1
  unknown_names: []
  unknown_words: []
  close_guesses: []
Project: &project
  id: *project_id
  title: ferry
  book: ferry
  revision: 2
  line_count: 1
  conflict_count: 0
  job: *id
  changed: true
  changed_chapters: 1
  created_at: *time
  updated_at: *time
ProjectPage: {data: [*project], next_cursor: null}
ProjectDetails:
  <<: *project
  manuscript: {filename: ferry.csv, sha256: *hash, size: 41}
  details: {author: Anonymous}
  cast: {}
  options: {format: mp3}
  options_version: 1
ProjectChange: {author: Ida Finch}
RenderRequest: {dry_run: true}
RenderCost: &cost
  segments: 6120
  cached_segments: 6119
  new_segments: 1
  new_characters: 30
  render_seconds: 0.2
  estimated_seconds: 41200
  warnings: []
ChapterPage:
  data:
    - {id: &chapter chapter_7c1e09b4a2d8f356, number: 1, title: One, line_count: 1, version: 2, changed: true, job: *id}
  next_cursor: null
ProjectLine: &line
  id: &line_id line_3f9a1c07d2b84e65
  chapter: One
  chapter_id: *chapter
  chapter_number: 1
  row: 2
  text: &edited The ferry left at first light.
  speaker: null
  speaker_confidence: null
  voice: null
  model: null
  speed: null
  seed: null
  language: null
  instructions: null
  pause: null
  takes: null
  skipped: false
  edited: [text]
  original_text: &original The ferry left at dawn.
  version: 2
  changed: true
LinePage: {data: [*line], next_cursor: null}
LineChange: {text: *edited, version: 1}
NewLine: {text: Nobody waved., after: *line_id}
LineSplit: {at: 14}
LineAction: {version: 2}
LineHistory:
  original: {text: *original}
  edits: [{version: 2, at: *time, key: null, values: {text: *edited, skipped: false}}]
Conflict: &conflict
  id: conflict_0668e4d21c3a40b2c4e6f8091a3d57
  kind: changed
  message: The new manuscript changed what had been edited here, and its version is used.
  line: *line_id
  chapter: One
  text: *edited
  edit: {text: *edited}
  replacement: {text: The ferry left at six.}
ConflictPage: {data: [*conflict], next_cursor: null}
ManuscriptVersion: {line_count: 1, changed_lines: 1, conflict_count: 1, conflicts: [*conflict], cost: *cost}
LexiconUpload: {file: "word,respelling\nNiamh,Neev\n"}
LexiconChange: {entries: [{word: Niamh, respelling: Neev}]}
LexiconSummary: &lexicon {name: Harbour series, version: 1, entry_count: 1, updated_at: *time}
LexiconPage: {data: [*lexicon], next_cursor: null}
StoredLexicon:
  <<: *lexicon
  entries: [{word: Niamh, respelling: Neev, ipa: null, language: null}]
  warnings: []
ReportSegment: &segment
  <<: &said
    row: 2
    status: flagged
    text: *text
    spoken: *spoken
    heard: The ferry left.
    score: 0.6
    retakes: 2
    file: 01-one.mp3
    start_seconds: 0
    end_seconds: 1.7
  segment: 1
  position: 0
  voice: *stock
  flaws: [end_lost]
  reason: The end is missing.
  diff: [[same, the ferry left, the ferry left], [wrong, at six, ""]]
  choice: null
  take: *hash
Report:
  id: *id
  status: succeeded
  book: ferry
  warnings: []
  left_out: []
  mastering: []
  sign_offs: []
  rows: [{<<: *said, chapter: One, segments: [*segment]}]
ReviewPage: {data: [*segment], next_cursor: null}
Voice: &voice
  name: narrator
  status: ready
  error: null
  is_replacement: false
  replacement_error: null
  model: kokoro
  transcript: *transcript
  language: en
  seconds: 9.4
  consent: The narrator, by the contract of 3 March.
  speaker_description: null
  extra_params: {}
  job_id: *id
  created_at: *time
VoiceSaved: {success: true, voice: *voice}
VoiceList:
  voices: [narrator, *stock]
  uploaded_voices: [*voice]
  stock_voices: [{name: *stock, model: piper, language: en-US}]
Success: {success: true}
BatchResult:
  id: batch_6c1e0f9a2b7d4c3e8a5f1b20
  total: 1
  succeeded: 1
  failed: 0
  results: [{index: 0, status: success, job_id: *id, media_type: audio/wav, audio_data: UklGRg==}]
Model: &model
  id: kokoro
  object: model
  engine: kokoro
  devices: [cpu, cuda]
  live_devices: [cpu]
  sample_rate: 24000
  licence: Apache-2.0
  commercial_use: true
  extra_params: [effort]
  repeats_in_batch: true
ModelList: {object: list, data: [*model]}
WebhookSecret: {secret: whsec_QW4gZXhhbXBsZSwgbm90IGEgc2VjcmV0}
Queue: &queue
  name: cpu
  paused: false
  workers: 2
  waiting_segments: 120
  waiting_audio_seconds: 600
  oldest_wait_seconds: 4.2
  drain_seconds: 15
  generated_audio_seconds: 86400
  alarms: []
  history: {period_seconds: 60, generated_audio_seconds: [2400, 1150], waiting_audio_seconds: [1750, 600]}
Queues:
  data: [*queue]
  jobs: {queued: 0, running: 1, succeeded: 41, failed: 0, cancelled: 0}
  caches: {takes: {hits: 250, lookups: 1000, hit_rate: 0.25}}
  storage: {takes: {count: 750, size_bytes: 165000000}}
Worker: &worker
  id: render-1-4127-9f3c
  host: render-1
  pid: 4127
  device: cpu
  queue: cpu
  state: busy
  engines: [piper, kokoro]
  models: [piper]
  memory_bytes: 310000000
  speed: 20
  job_id: *id
  job_title: ferry
  activity: null
  started_at: *time
  heartbeat_at: *time
Workers: {data: [*worker], refused: []}
Health: {status: ok}
ModelChoices:
  models: [{id: tts-1, name: tts-1}, {id: piper, name: piper}]
VoiceChoices:
  voices: [{id: en_US-john-medium, name: en_US-john-medium (piper)}]
NewNote: {text: &remark Slower here., by: &editor Ida Finch}
LineNote: &note {id: note_0663e2d9a41065ad5ef86da71ddd93, line: *line_id, text: *remark, by: *editor, at: *time}
ScriptPage:
  chapter_id: *chapter
  offset: 0
  total: 1
  data:
    - <<: *line
      place: [0, 0]
      continues: false
      spoken_by: *stock
      job: *id
      sentences:
        - {id: sentence_5b1e07c4a9d3f268, text: *edited, spoken: *edited, pause: 0, take: *hash, readings: [], rendered: null}
      notes: [*note]
      error: null
Audition: {takes: {sentence_5b1e07c4a9d3f268: 2}}
NewSignOff: {by: *editor}
SignOff: &sign_off {by: *editor, key: key_1f0c9a7b3e2d, at: *time}
Overview:
  is_complete: true
  needs_render: false
  changed_lines: 0
  chapters:
    - {id: *chapter, number: 1, title: One, line_count: 1, version: 2, changed: false, job: *id, state: signed_off,
       is_included: true, changed_lines: 0, check_count: 1, audio: *hash, sign_off: *sign_off}
CheckPage:
  data:
    - {id: name_5d41402abc4b2a76, kind: name, message: "The voice has to guess at “Caoimhe”, which comes 3 times.",
       line: *line_id, chapter_id: *chapter, place: [0, 0], text: Caoimhe waved., sentence: 1, word: Caoimhe,
       speaker: null}
  next_cursor: null
  is_complete: true
SpeakerList:
  data:
    - {speaker: Ferryman, line_count: 1, voice: *stock, own_voice_line_count: 0, sample_line: *line_id,
       sample_text: *edited}
  is_complete: true
SpeakerChange: {speaker: Ferryman, name: Charon}
SpeakerChanged: {line_count: 1, undo: {speaker: Charon, name: Ferryman, voice: null, lines: [*line_id]}}
Word:
  line_count: 12
  readings: [{name: past, ipa: ɹˈɛd}, {name: present, ipa: ɹˈiːd}]
  fix: null
PronunciationChange: {word: Caoimhe, respelling: KEE-va}
PronunciationChanged: {line_count: 3, previous: null}
MatchPage:
  data: [{line: *line_id, chapter_id: *chapter, before: "The ", match: ferry, after: " left at first light."}]
  total: 1
  next_cursor: null
