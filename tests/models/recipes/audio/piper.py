"""A Piper voice, whose output length depends on the data."""

from support.recording import Reference, download, save
from support.speech import PHONEMES, REPOSITORY, VOICE, voice_feeds

download(REPOSITORY, VOICE)
reference = Reference()
save(runs=[reference.record(voice_feeds(phonemes)) for phonemes in (PHONEMES, "həlˈoʊ.")])
