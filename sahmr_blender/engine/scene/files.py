"""Reads a set from a mesh or point file."""

import codecs
import io
from pathlib import Path

import numpy as np

from ..errors import RecoveryError
from .obj_ending import check_whole

MOST_BYTES = 4_000_000_000
MOST_ELEMENTS = 100_000_000
"""Vertices, and also triangles."""
Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
GLTF_SUFFIXES = (".glb", ".gltf")
"""The one format that says which way is up."""
FAINT_SPLAT = -1.0
"""Gaussian splats with a lower opacity logit are haze, not surface."""
_NO_FACES = np.zeros((0, 3), np.int64)

Geometry = tuple[np.ndarray, np.ndarray]


def read_set(path: Path) -> Geometry:
    """Vertices (N, 3) float64, Z up, and triangles (M, 3), of which a point cloud has none."""
    readers = {".npz": _read_npz, ".ply": _read_ply} | dict.fromkeys((".obj", ".stl", *GLTF_SUFFIXES), _read_model)
    if path.suffix.lower() not in readers:
        raise RecoveryError(f"Cannot read a set from '{path.name}'. Export it as PLY, OBJ, glTF or STL.")
    try:
        with path.open("rb"):
            size = path.stat().st_size
    except OSError as error:
        raise RecoveryError(f"Cannot open the set '{path}': {error.strerror}. Check its path.") from error
    if size > MOST_BYTES:
        raise RecoveryError(f"'{path.name}' is past the limit of {MOST_BYTES // 10**9} GB. Decimate or crop the set.")
    try:
        vertices, triangles = readers[path.suffix.lower()](path)
        if vertices.shape[1:] != (3,) or (
            triangles.size and not 0 <= triangles.min() <= triangles.max() < len(vertices)
        ):
            raise ValueError("The faces and vertices do not match.")
    except RecoveryError:
        raise
    except Exception as error:  # The parsers raise whatever a damaged file trips over.
        if isinstance(error, FileNotFoundError) and str(error).endswith(".bin"):
            raise RecoveryError(f"'{path.name}' needs '{error}' beside it. Copy that too, or export a .glb.") from error
        raise RecoveryError(
            f"Cannot read the set '{path}': it is empty, cut off or damaged. Export it again."
        ) from error
    if max(len(vertices), len(triangles)) > MOST_ELEMENTS:
        raise RecoveryError(
            f"'{path.name}' is past the limit of {MOST_ELEMENTS:,} vertices or triangles. Decimate or crop the set."
        )
    vertices, triangles = _finite(vertices.astype(np.float64, copy=False), triangles.astype(np.int64, copy=False))
    if not (vertices != vertices[:1]).any():
        raise RecoveryError(f"'{path.name}' holds no usable geometry. Export the set again, without compression.")
    return vertices, triangles


def _finite(vertices: np.ndarray, triangles: np.ndarray) -> Geometry:
    """Less the vertices that scanners mark unknown, and their faces."""
    if np.isfinite(vertices).all():
        return vertices, triangles
    kept = np.isfinite(vertices).all(1)
    return vertices[kept], (np.cumsum(kept) - 1)[triangles[kept[triangles].all(1)]]


def _triangulated(polygons: np.ndarray) -> np.ndarray:
    """(n, corners) as fans."""
    if polygons.ndim == 2 and polygons.shape[1] == 3:
        return polygons
    return np.concatenate([_NO_FACES, *(polygons[:, [0, n - 1, n]] for n in range(2, polygons.shape[-1]))])


def _read_npz(path: Path) -> Geometry:
    with np.load(path) as stored:
        if "vertices" not in stored:
            raise RecoveryError(f"'{path.name}' is not a set. Give an .npz that holds 'vertices' and 'faces'.")
        return stored["vertices"], _triangulated(stored.get("faces", _NO_FACES))


class _PlyFile(io.BufferedReader):
    """plyfile takes only an ASCII header, and scanners put the names of textures in its comments."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path), 1 << 20)
        start = self.peek()
        self._header_bytes = start.find(b"end_header")
        self.seek(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        return data if data.isascii() or self.tell() > self._header_bytes else b"?" * len(data)


def _read_ply(path: Path) -> Geometry:
    from plyfile import PlyData, PlyElementParseError

    def parsed(list_lengths: dict[str, int]) -> PlyData:
        with _PlyFile(path) as file:
            return PlyData.read(file, known_list_len={"face": list_lengths})

    corner_lists = ("vertex_indices", "vertex_index")
    for corners in (3, 4):  # Faces of one known size are mapped straight from the file, a hundred times faster.
        try:
            ply = parsed(dict.fromkeys(corner_lists, corners) | {"texcoord": 2 * corners})
            break
        except PlyElementParseError:
            continue
    else:
        ply = parsed({})
    if "chunk" in ply:
        raise RecoveryError(f"'{path.name}' is a compressed splat file. Export it as an uncompressed PLY.")
    points = ply["vertex"].data
    if "face" not in ply or not ply["face"].count:
        if {"opacity", "scale_0"} <= set(points.dtype.names):
            points = points[points["opacity"] > FAINT_SPLAT]
        return np.column_stack([points[axis] for axis in "xyz"]), _NO_FACES
    faces = next(ply["face"][name] for name in corner_lists if name in ply["face"].data.dtype.names)
    groups = [faces]
    if faces.dtype == object:
        sizes = np.fromiter(map(len, faces), int)
        groups = [np.stack(faces[sizes == size]) for size in np.unique(sizes)]
    return np.column_stack([points[axis] for axis in "xyz"]), np.concatenate([_triangulated(group) for group in groups])


def _read_model(path: Path) -> Geometry:
    import trimesh

    kind = path.suffix.lower()[1:]
    if kind == "obj":
        check_whole(path)
    source = io.StringIO(path.read_text("utf-8-sig", "replace")) if kind == "obj" else path
    scene = trimesh.load_scene(source, kind, process=False, skip_materials=True)
    T_set_file = np.eye(4)
    if path.suffix.lower() in GLTF_SUFFIXES:
        T_set_file[:3, :3] = Y_UP_TO_Z_UP
    vertices, triangles, count = [], [_NO_FACES], 0
    for node in scene.graph.nodes_geometry:
        T_file_part, name = scene.graph[node]
        part, T = scene.geometry[name], T_set_file @ T_file_part
        if isinstance(part, trimesh.Trimesh):
            triangles.append(count + (part.faces if np.linalg.det(T) > 0 else part.faces[:, ::-1]))
        elif not isinstance(part, trimesh.PointCloud):
            continue
        vertices.append(part.vertices @ T[:3, :3].T + T[:3, 3])
        count += len(part.vertices)
    return np.concatenate(vertices), np.concatenate(triangles)
