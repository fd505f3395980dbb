"""Kaggle's forms of a folder that has train/, test/ and the two label tables."""

import io
import zipfile


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(data)
    return file.getvalue()


def parts(folder):
    """train is cut inside its second member's header, and test inside a member and then inside its directory."""
    files = {"trainLabels.csv.zip": zipped({"trainLabels.csv": (folder / "trainLabels.csv").read_bytes()})}
    for name in ("train", "test"):
        whole = zipped(
            {f"{name}/{path.name}": path.read_bytes() for path in sorted((folder / name).iterdir(), reverse=True)}
        )
        size = (
            zipfile.ZipFile(io.BytesIO(whole)).infolist()[1].header_offset + 9
            if name == "train"
            else len(whole) // 2 - 40
        )
        files |= {f"{name}.zip.{i + 1:03}": whole[at : at + size] for i, at in enumerate(range(0, len(whole), size))}
    return files


def forms(folder):
    bare = parts(folder)
    wrapped = {f"{name}.zip": zipped({name: data}) for name, data in bare.items()}
    loose = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {"parts": bare, "wrapped parts": wrapped, "one zip": {"all.zip": zipped(bare)}, "extracted": loose}


def write(files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
