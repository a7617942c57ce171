"""Keeps the released names of `inline_ipa` for outside engines."""

from models.text import inline_ipa

MARK, mark, read_ipa = inline_ipa.INLINE_IPA, inline_ipa.with_ipa, inline_ipa.parse_ipa
without_marks, words_of = inline_ipa.strip_ipa, inline_ipa.split_words
with_possessive = inline_ipa.with_possessive
MAX_IPA_CHARACTERS = inline_ipa.MAX_IPA_CHARACTERS
MAX_WORD_CHARACTERS = inline_ipa.MAX_WORD_CHARACTERS
