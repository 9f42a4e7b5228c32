import os

import numpy as np
import pytest
import trimesh

from sahmr_blender.engine.errors import RecoveryError
from sahmr_blender.engine.scene.files import MOST_BYTES, read_set

BOX = trimesh.creation.box((1, 2, 3), trimesh.transformations.translation_matrix((4, 5, 6)))
QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
Y_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def assert_is_the_box(path, offset=0):
    vertices, triangles = read_set(path)
    mesh = trimesh.Trimesh(vertices - offset, triangles, process=False)
    assert mesh.bounds == pytest.approx(BOX.bounds, abs=1e-4)
    assert (mesh.area, mesh.volume) == pytest.approx((22, 6), abs=1e-3)


def ascii_ply(vertices, faces):
    head = [
        "ply",
        "format ascii 1.0",
        f"element vertex {len(vertices)}",
        *(f"property double {axis}" for axis in "xyz"),
    ]
    head += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
    return "".join(f"{line}\n" for line in [*head, *map(spaced, vertices), *(spaced([len(f), *f]) for f in faces)])


def obj(vertices, faces, corner="{}"):
    lines = [*(f"v {spaced(vertex)}" for vertex in vertices), "vt 0 0", "vn 0 0 1"]
    return "".join(f"{line}\n" for line in [*lines, *(f"f {spaced(corner.format(i + 1) for i in f)}" for f in faces)])


def spaced(values):
    return " ".join(map(str, values))


@pytest.mark.parametrize("name", ["a.ply", "Zoë's 部屋.PLY", "a.obj", "a.stl", "a.glb", "a.gltf"])
def test_every_format_gives_the_same_set(tmp_path, name):
    (BOX.copy().apply_transform(Y_UP) if ".gl" in name else BOX).export(tmp_path / name)
    assert_is_the_box(tmp_path / name)


MIXED = [*QUADS[:5], [1, 5, 7], [1, 7, 3]]
TEXTS = {
    "quads.ply": ascii_ply(BOX.vertices, QUADS),
    "mixed.ply": ascii_ply(BOX.vertices, MIXED),
    "commented.ply": ascii_ply(BOX.vertices, QUADS).replace("element vertex", "comment Zoë's room\nelement vertex"),
    "unknown vertices.ply": ascii_ply([*BOX.vertices, [np.nan] * 3], [*QUADS, [0, 1, 8]]),
    "quads.obj": obj(BOX.vertices, QUADS, "{}/1/1"),
    "mixed.obj": obj(BOX.vertices, MIXED, "{}//1"),
    "coloured.obj": obj(np.pad(BOX.vertices, [(0, 0), (0, 3)]), QUADS),
    "lost materials.obj": "mtllib Zoë.mtl\no Zoë\nusemtl a\n" + obj(BOX.vertices, QUADS),
    "unknown vertices.obj": obj([*BOX.vertices, [np.nan] * 3], [*QUADS, [0, 1, 8]]),
    "ascii.stl": trimesh.exchange.stl.export_stl_ascii(BOX),
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("cp1252", "\r\n"), ("utf-8-sig", "\r\n")])
def test_text_files_as_programs_write_them(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(TEXTS[name], encoding, newline=newline)
    assert_is_the_box(tmp_path / name)


@pytest.mark.parametrize(("name", "text"), [("a.ply", ascii_ply), ("a.obj", obj)])
def test_a_scan_far_from_the_origin_keeps_its_millimetres(tmp_path, name, text):
    offset = (431_000.123, 5_411_000.456, 310.789)
    (tmp_path / name).write_text(text(BOX.vertices + offset, QUADS))
    assert_is_the_box(tmp_path / name, offset)


def test_gltf_nodes_with_a_negative_scale_are_applied(tmp_path):
    T_file_part = Y_UP @ np.diag([-0.01, 0.01, 0.01, 1])
    scene = trimesh.Scene()
    scene.add_geometry(BOX.copy().apply_transform(np.diag([-100, 100, 100, 1])), transform=T_file_part)
    scene.export(tmp_path / "a.glb")
    assert_is_the_box(tmp_path / "a.glb")


@pytest.mark.parametrize("name", ["a.ply", "a.obj", "a.glb"])
def test_a_point_cloud_has_no_triangles(tmp_path, name):
    trimesh.PointCloud(BOX.vertices).apply_transform(Y_UP if name == "a.glb" else np.eye(4)).export(tmp_path / name)
    vertices, triangles = read_set(tmp_path / name)
    assert vertices == pytest.approx(BOX.vertices) and triangles.shape == (0, 3)


@pytest.mark.parametrize("suffix", ["ply", "stl", "glb", "gltf"])
def test_a_missing_empty_or_cut_off_set_says_so(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with pytest.raises(RecoveryError, match=r"Cannot open the set.*No such file"):
        read_set(path)
    trimesh.creation.icosphere(1).export(path)
    whole = path.read_bytes()
    for length in (len(whole) - 9, len(whole) // 2, 0):
        path.write_bytes(whole[:length])
        with pytest.raises(RecoveryError, match="empty, cut off or damaged"):
            read_set(path)


def test_other_faults_name_their_remedy(tmp_path):
    (tmp_path / "nan.ply").write_text(ascii_ply(BOX.vertices * np.nan, QUADS))
    (tmp_path / "huge.ply").touch()
    os.truncate(tmp_path / "huge.ply", MOST_BYTES + 1)
    BOX.export(tmp_path / "lone.gltf")
    next(tmp_path.glob("*.bin")).unlink()
    np.savez(tmp_path / "pickled.npz", vertices=np.array([print], object))
    for name, message in {
        "nan.ply": "no usable geometry",
        "huge.ply": "past the limit of 4 GB",
        "a.fbx": "Export it as PLY, OBJ, glTF or STL",
        "lone.gltf": r"needs .*\.bin",
        "pickled.npz": "damaged",
    }.items():
        with pytest.raises(RecoveryError, match=message):
            read_set(tmp_path / name)


@pytest.mark.parametrize("corner", ["{}", "{}/1/1"])
def test_a_cut_off_obj_is_refused_where_that_shows(tmp_path, corner):
    ball, path = trimesh.creation.icosphere(2), tmp_path / "a.obj"
    order = np.argsort(ball.faces.max(1))  # Scanners write their faces region by region.
    whole = obj(np.char.mod("%.6f", ball.vertices), ball.faces[order], corner)
    path.write_text(whole.rstrip())
    assert len(read_set(path)[1]) == len(ball.faces)

    cuts = np.random.default_rng(0).integers(1000, 0.9 * len(whole), 40)
    for cut in [cut for cut in cuts if "\n" not in whole[cut - 1 : cut + 1]]:
        path.write_text(whole[:cut])
        with pytest.raises(RecoveryError, match=r"cut off\. Export it again"):
            read_set(path)
    path.write_text(f"# Faces: {len(ball.faces)}\n" + whole[: whole.index("\nf ")] + "\n")
    with pytest.raises(RecoveryError, match="lacks faces that its header counts"):
        read_set(path)
