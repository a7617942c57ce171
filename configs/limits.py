"""The limits on input that are not settings. A test holds docs/reference/limits.md to them.

For scale: War and Peace has 3.2 million characters, in 66,000 lines and 12,000 paragraphs.
"""

MB = 1 << 20

# A request.
MAX_BODIES_IN_HAND = 8  # Of the largest size.
MAX_BODY_SILENCE_SECONDS = 60
MAX_JSON_VALUES = 100_000
MAX_JSON_DEPTH = 32
MAX_FORM_PARTS = 1000  # Of fields, and again of files.

# A job.
MAX_CHARACTERS = 32_000_000
MAX_CAST_CHARACTERS = 5_000_000  # Of a book whose speakers are to be found.
MAX_ROWS = 250_000
MAX_ROW_CHARACTERS = 10_000_000
MAX_SENTENCES = 500_000
MAX_SPOKEN_GROWTH = 20  # Spelt out, nothing but digits grows 14 times.
MAX_PAUSE_SECONDS = 60
MAX_SILENCE_MINUTES = 60
MAX_PAUSED_HOURS = 100
MAX_MANIFEST_ROWS = 20_000
MAX_MANIFEST_BYTES = 50 * MB
MAX_LISTED_FAULTS = 10_000
MAX_LISTED_WARNINGS = 500

# A manuscript.
MAX_LINES = 1_000_000
MAX_ROW_DELIMITERS = 1_000_000
MAX_COLUMNS = 256
MAX_LEFT_OUT = 500_000
MAX_MARKDOWN_MARKS = 1_000_000
MAX_MARKDOWN_DEPTH = 100
MAX_ARCHIVE_ENTRIES = 50_000
MAX_UNPACKED_BYTES = 256 * MB
MAX_EXPANSION = 100  # Prose packs to a third and a worksheet to a twentieth.
MAX_UNQUESTIONED_BYTES = 16 * MB  # An archive may unpack to this, however small it is.
MAX_PAGE_BYTES = 32 * MB
MAX_STYLE_BYTES = MB
MAX_STYLE_COMPARISONS = 10_000_000
MAX_ELEMENTS = 500_000
MAX_EPUB_ELEMENTS = 1_500_000
MAX_METADATA_ELEMENTS = 2000  # For a read-along EPUB, each may be compared with every other.
MAX_DOCUMENT_ELEMENTS = 3_000_000
MAX_WORKBOOK_ELEMENTS = 6_000_000
MAX_DEPTH = 250
MAX_ATTRIBUTES = 1000
MAX_WORKBOOK_STYLE_ELEMENTS = 250_000  # openpyxl makes an object of each.
MAX_SHEETS = 500
MAX_SHEET_CHARACTERS = 64_000_000  # Cells share their strings, so a small sheet can say much.
MAX_PDF_PAGES = 10_000
MAX_PDF_SECONDS_PER_MB = 10  # They are CPU seconds, and any file gets those of one more megabyte.
MAX_PDF_SECONDS = 120
MAX_PDF_MEMORY_BYTES = 512 * MB

# What comes with it.
MAX_COVER_BYTES = 16 * MB
MAX_COVER_PIXELS = 50_000_000
MAX_LEXICON_BYTES = 4 * MB
MAX_LEXICON_ENTRIES = 200_000
MAX_LEXICON_FORMS = 50
MAX_CAST_FILE_BYTES = MB
MAX_CAST_SPEAKERS = 1000
MAX_PROJECT_NOTES = 5000
MAX_CLIPS = 500
MAX_CLIP_SECONDS = 600
MAX_CLIP_SAMPLES = 120_000_000  # Ten minutes in stereo at 96 kHz.
MAX_CLIP_FRAMES = 100_000  # Each costs time, however few samples it has.
MAX_CLIPS_FETCH_SECONDS = 600
