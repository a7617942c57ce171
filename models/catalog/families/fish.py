from models.catalog.entry import About, Cloning
from models.catalog.families.family import Family, RemoteOptions, SamplerParams


class FishEntry(Family[RemoteOptions]):
    about = About(
        modes=("automatic voice", "cloning", "streaming"),
        languages=None,
        sample_rate=44_100,
        licence="Fish Audio Research License",
        commercial_use=False,
    )
    token_cap = 2048
    tags = r"\[[^\[\]\d]{1,60}\]|<\|(?:speaker:\d+|phoneme_start|phoneme_end)\|>"
    cloning = Cloning(44_100, hop=2048, min_seconds=1, max_seconds=30, encoder_revision="")
    Options = RemoteOptions
    Params = SamplerParams
