"""The model file: save an engine, load a copy, or work on the file itself."""

from cbr.storage.database import FORMAT
from cbr.storage.exporting import export
from cbr.storage.files import connect, load, save

__all__ = ["FORMAT", "connect", "export", "load", "save"]
