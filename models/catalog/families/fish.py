from models.catalog.entry import About, Cloning
from models.catalog.families.family import Family, RemoteOptions, SamplerParams
from models.utterance import Seeding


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

    def seeding(self, *, has_seed: bool) -> Seeding:
        """Its server takes seeded requests through part of the model one at a time."""
        return "by_text" if has_seed else "none"
