"""Lists Kokoro's stock voices, each with the start of its pack's SHA-256.

The makers' Japanese and Mandarin voices are left out: they need phonemisers other than espeak-ng.
"""

HASH_DIGITS = 32
STOCK_PACKS = {
    "af_alloy": "c4a6b876047fd7fb472edf4ebd63cfac",
    "af_aoede": "4a004c33430762e2461eedb2013fad80",
    "af_bella": "f69d836209b78eb8c66e75e3cda491e2",
    "af_heart": "d583ccff3cdca2f7fae535cb998ac07e",
    "af_jessica": "a240a5e3c15b43563d6e923bdca8ef56",
    "af_kore": "9be5221b6a941c04b561959b8ff0b06e",
    "af_nicole": "cd2191ab31b914ed7b318416b0e4440f",
    "af_nova": "18778272caa0d0eebaea251c35fd635f",
    "af_river": "00a2bcf82b1d86e8f19902ede58c65cc",
    "af_sarah": "4409fbc125afabacc615d94db5398d84",
    "af_sky": "4435255c9744f3f31659e0d714ab7689",
    "am_adam": "162b035ed91cfc48b6046982184c645f",
    "am_echo": "3968b92c3c4cd1c4416dbded36c13eaa",
    "am_eric": "e8b5be17edd1e3636901ce7598baafe2",
    "am_fenrir": "c27989f741f7ee34d273a39d8a595cc0",
    "am_liam": "52403be32fd047c6a44517cb0bcd6b13",
    "am_michael": "1d1f21dd8da39c30705cd4c75d039d26",
    "am_onyx": "da5d135b424164916d75a68ffb4c2abc",
    "am_puck": "fcf73c989033e9233e0b98713eca600c",
    "am_santa": "61150cf726ab6c5ed7a99f90a304f91f",
    "bf_alice": "08afa6ba24da61ea5e8efa139e5aadc9",
    "bf_emma": "669fe0647f9dd04fcab92f1439a40eeb",
    "bf_isabella": "3754352c4aaa46d17f27654ab7518d65",
    "bf_lily": "5e0ee32ebe64a467124976b14e695907",
    "bm_daniel": "6b3194bbceffb746733cbc22c8f593dd",
    "bm_fable": "f889083196807b4adb15e9204252165f",
    "bm_george": "c4b235a4c1f2cd3b939fed08b899ce93",
    "bm_lewis": "b8f671cef828c30e66fdf0b0756a76bb",
    "ef_dora": "f66ec66bd295acb18372e37008533a9a",
    "em_alex": "27809e9eafdcbcfff90a3016c6975686",
    "em_santa": "ad43b774e1ca24d05c6161297d8aeb77",
    "ff_siwis": "a35f5675ad08948e326ae75fd0ea16ba",
    "hf_alpha": "040be6a4425411cc01fda5fd06693c76",
    "hf_beta": "cd83ae0bb9b2e4e4fb92b4973bd8d182",
    "hm_omega": "b02d9222d9ed00ce26b302173a862c2c",
    "hm_psi": "644daf88ba8aeb7bd08950bbdcd4453b",
    "if_sara": "409b69248798fcdc2542330c76953d23",
    "im_nicola": "bc578e510d52a96d6940d46f12e96d7b",
    "pf_dora": "3da7b5b2d91847ebf5646f57631af6ec",
    "pm_alex": "0175c753f59c54e7fd5a995bedef0c5f",
    "pm_santa": "8b012db3185778afe2e45a62cbad69db",
}
# The first letter of a voice's name gives its language.
LANGUAGES = {"a": "en-US", "b": "en-GB", "e": "es", "f": "fr", "h": "hi", "i": "it", "p": "pt-BR"}


def nearest_language(code: str) -> str | None:
    """Return the one of Kokoro's languages that serves a code such as `en_GB` or `pt-PT`."""
    code = code.replace("_", "-").lower()
    exact = [known for known in LANGUAGES.values() if known.lower() == code]
    family = [known for known in LANGUAGES.values() if known[:2] == code.partition("-")[0]]
    return next(iter(exact + family), None)
