"""The options that the client sends. `rhapsode_schema.options` declares them."""

import os
from typing import Any

StrPath = str | os.PathLike[str]
Options = SpeechOptions = BookOptions = dict[str, Any]
