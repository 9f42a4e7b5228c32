"""Tells an OBJ file that was cut off, as far as that shows: the format states no length. Importable inside Blender."""

import re
from pathlib import Path

import numpy as np

from ..errors import RecoveryError

MOST_UNUSED = 0.01
"""The share of a mesh's vertices that may belong to no face, in a file that stops in the middle of a line."""
_END_BYTES = 4096
_FIELDS = {b"v": 3, b"vn": 3, b"vt": 1, b"f": 3}


def check_whole(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        tail = file.read()
    stated = re.search(rb"^# Faces: (\d+)\s*$", head, re.MULTILINE)  # MeshLab's.
    if stated and path.read_bytes().count(b"\nf ") * 2 < int(stated[1]):  # It counts a quad as two.
        raise RecoveryError(f"'{path.name}' is cut off: it lacks faces that its header counts. Export it again.")
    lines = tail.splitlines()
    if lines and not tail.endswith((b"\n", b"\r")) and (_is_broken(lines) or _lacks_faces(path.read_bytes())):
        raise RecoveryError(
            f"'{path.name}' seems cut off. Export it again, or if it is whole, end its last line with a line break."
        )


def _is_broken(lines: list[bytes]) -> bool:
    """Whether the last line has less than its kind needs, or than those before it have."""
    if not (last := lines[-1].partition(b"#")[0].split()) or last[0] not in _FIELDS:
        return False
    if len(last) <= _FIELDS[last[0]] or last[-1].endswith((b"/", b"-", b"e")):
        return True
    if last[0] == b"f":
        return last[-1].count(b"/") != last[1].count(b"/")

    def layout(fields: list[bytes]) -> list[int]:
        return [len(field.partition(b".")[2]) for field in fields]

    before = [layout(fields) for line in lines[1:-1] if (fields := line.split())[:1] == last[:1]]
    return len(before) > 20 and all(each == before[0] for each in before) and layout(last) != before[0]


def _lacks_faces(text: bytes) -> bool:
    """Faces follow their vertices, so a cut leaves vertices that none uses."""
    faces = b" ".join(re.findall(rb"^f[ \t]+([^#\r\n]*)", text, re.MULTILINE))
    if not faces:  # A cloud of points has no use for texture coordinates.
        return b"\nvt " in text
    corners = np.array(re.findall(rb"(?<![/\d-])-?\d+", faces), np.int64)
    vertices = len(re.findall(rb"^v[ \t]", text, re.MULTILINE))
    return bool((corners > 0).all()) and len(np.unique(corners)) < (1 - MOST_UNUSED) * vertices
