"""The readings of validation and test images that a workspace's stages share."""

from functools import partial

from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from retiscreen.prediction.keeping_reader import KeepingReader
from retiscreen.prediction.reader import ReaderOf


def keeping_reader(workspace: Workspace) -> ReaderOf:
    code_version = module_version(KeepingReader.__module__)
    return partial(KeepingReader, scratch=workspace.scratch / "readings", code_version=code_version)
