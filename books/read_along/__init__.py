"""Makes a read-along EPUB 3, in which Media Overlays tie each sentence to its audio.

Planning writes a draft, which is the whole EPUB but for its audio and times. Binding adds those.
"""
