"""Telling a DICOM file, which often has no suffix."""


def is_dicom(beginning: bytes) -> bool:
    return beginning[128:132] == b"DICM"
