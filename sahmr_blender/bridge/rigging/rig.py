"""Builds the armature and its skinned mesh. At rest the body stands on the origin, Z up, facing -Y."""

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...engine.body.arrays import BodyArrays
from ...engine.body.skeleton import FINGERS, JOINTS, PARENTS, REGIONS
from ...engine.errors import RecoveryError
from ...engine.steps import Steps
from ..delivering import sampling
from ..drafts import Drafts
from ..settings import RIG_VERSION, metres_per_unit

R_RIG_BODY = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
"""Turns the body model's Y-up axes into the rig's."""
CONTACT_GROUPS = tuple(f"contact_{region}" for region in REGIONS)
LEAST_CONTACT = 0.05
"""Vertices less likely to touch stay out of the groups, so that selecting a group selects what touches."""
SHAPE_LIMIT = 10

_FORWARD, _BACK, _DOWN = (0, -1, 0), (0, 1, 0), (0, 0, -1)
_TOWARDS = {"pelvis": "spine1", "spine3": "neck", "left_wrist": "left_middle1", "right_wrist": "right_middle1"}
"""Where a bone with several children points."""


def draft_rig(drafts: Drafts, body: BodyArrays, betas: np.ndarray, name: str) -> Steps[bpy.types.Object]:
    """A rig at rest on the origin. It lands selected and active."""
    scale = 1 / metres_per_unit(bpy.context.scene)
    shaped, joints, origin = _at_rest(body, betas)
    rig = drafts.add(bpy.data.objects.new(name, drafts.add(bpy.data.armatures.new(name))))
    rig.show_in_front, rig.data.display_type = True, "STICK"
    rig.sahmr.version, rig.sahmr.betas = RIG_VERSION, betas
    yield None
    with sampling.alone(rig) as single, single.active():
        _add_bones(rig, (joints - origin) * scale, (shaped - origin) * scale, body.weights)
    yield None

    template = (body.v_template @ R_RIG_BODY.T - origin) * scale
    mesh = drafts.add(_mesh(f"{rig.name} Body", template, body.faces))
    skin = drafts.add(bpy.data.objects.new(f"{rig.name} Body", mesh))
    skin.parent = rig
    yield None
    _add_shape_keys(skin, template, np.tensordot(body.shapedirs, R_RIG_BODY * scale, (1, 1)).swapaxes(0, 1), betas)
    for joint, weights in zip(JOINTS, body.weights.T, strict=True):
        yield None
        set_weights(skin, joint, weights.copy())
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    drafts.on_landing(lambda: _link(bpy.context, rig, skin))
    return rig


def _link(context: bpy.types.Context, rig: bpy.types.Object, skin: bpy.types.Object) -> None:
    collection = _home(context)
    collection.objects.link(rig)
    collection.objects.link(skin)
    activate(context, rig)
    for obj in (rig, skin) if getattr(context.space_data, "local_view", None) else ():
        obj.local_view_set(context.space_data, True)


def draft_reshape(
    drafts: Drafts, rig: bpy.types.Object, body: BodyArrays, before: np.ndarray, betas: np.ndarray
) -> Steps[None]:
    """On landing, fits a rig's bones and shape keys to another shape, and leaves it active."""
    scale, skin = 1 / metres_per_unit(bpy.context.scene), drafts.need(skin_of(rig))
    shaped, joints, origin = _at_rest(body, betas)
    yield None
    shift = (_at_rest(body, before)[2] - origin) * scale
    yield None

    def reshape() -> None:
        for obj in (rig, skin):
            if obj.data.users > 1:  # A linked duplicate keeps its own shape.
                obj.data = obj.data.copy()
        rig.hide_set(False)
        activate(bpy.context, rig)
        with sampling.alone(rig) as single, single.active():  # Or each change of mode would evaluate the mesh.
            _add_bones(rig, (joints - origin) * scale, (shaped - origin) * scale, body.weights)
        skin.data.transform(Matrix.Translation(shift), shape_keys=True)
        for index, beta in enumerate(betas):
            skin.data.shape_keys.key_blocks[f"Shape{index:03}"].value = beta

    drafts.on_landing(reshape)


def _at_rest(body: BodyArrays, betas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices and joints in the rig's axes, and the point under the pelvis that becomes its origin."""
    shaped = body.rest_vertices(betas) @ R_RIG_BODY.T
    joints = body.J_regressor @ shaped
    return shaped, joints, np.array([*joints[0, :2], shaped[:, 2].min()])


def skin_of(rig: bpy.types.Object) -> bpy.types.Object:
    """The body's mesh among the rig's children."""
    for child in rig.children:
        if child.type == "MESH" and child.data.shape_keys and "Shape000" in child.data.shape_keys.key_blocks:
            return child
    raise RecoveryError(f"'{rig.name}' has lost its body mesh. Make another object active to get a new rig.")


def activate(context: bpy.types.Context, obj: bpy.types.Object) -> None:
    """Makes `obj` the only selected object, and the active one."""
    for other in list(context.view_layer.objects.selected):
        other.select_set(False)
    obj.select_set(True)
    context.view_layer.objects.active = obj


def set_weights(skin: bpy.types.Object, name: str, weights: np.ndarray) -> None:
    """Fills a vertex group, which then holds only the vertices with a weight."""
    if group := skin.vertex_groups.get(name):
        group.remove(range(len(skin.data.vertices)))
    add = (group or skin.vertex_groups.new(name=name)).add
    add(np.flatnonzero(weights == 1).tolist(), 1.0, "REPLACE")
    used = np.flatnonzero((weights != 0) & (weights != 1))
    for vertex, weight in zip(used.tolist(), weights[used].tolist(), strict=True):
        add((vertex,), weight, "REPLACE")


def get_weights(skin: bpy.types.Object, name: str) -> np.ndarray:
    return weights_of(skin, (name,))[0]


def weights_of(skin: bpy.types.Object, names: tuple[str, ...]) -> np.ndarray:
    """(names, V), and zero for a group that the mesh lacks."""
    weights, indices = np.zeros((len(names), len(skin.data.vertices))), list(map(skin.vertex_groups.find, names))
    if max(indices) >= 0:
        vertices, groups, shares = memberships(skin.data)
        for row, index in zip(weights, indices, strict=True):
            row[vertices[groups == index]] = shares[groups == index]
    return weights


def memberships(mesh: bpy.types.Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every weight of the mesh: its vertex, the index of its group, and its value. Blender has no bulk read of them."""
    vertices, groups, shares = [], [], []
    for row, vertex in enumerate(mesh.vertices):
        for member in vertex.groups:
            vertices.append(row)
            groups.append(member.group)
            shares.append(member.weight)
    return np.array(vertices, int), np.array(groups, int), np.array(shares)


def set_contacts(skin: bpy.types.Object, body: BodyArrays, vertex_contact: np.ndarray) -> None:
    """Fills `contact` and the group of each region from (V,) how surely each vertex touches."""
    touching = np.where(vertex_contact >= LEAST_CONTACT, vertex_contact, 0)
    set_weights(skin, "contact", touching)
    for region, name in enumerate(CONTACT_GROUPS):
        set_weights(skin, name, touching * (body.regions == region))
    skin.vertex_groups.active = skin.vertex_groups["contact"]


def _home(context: bpy.types.Context) -> bpy.types.Collection:
    """The active collection if things added to it can be seen and edited, or else the scene's own."""
    layer = context.view_layer.active_layer_collection
    usable = layer.is_visible and not (layer.collection.library or layer.collection.override_library)
    return layer.collection if usable and not layer.collection.hide_select else context.scene.collection


def _mesh(name: str, vertices: np.ndarray, faces: np.ndarray) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", vertices.astype(np.float32).ravel())
    mesh.loops.add(faces.size)
    mesh.loops.foreach_set("vertex_index", faces.astype(np.int32).ravel())
    mesh.polygons.add(len(faces))
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, faces.shape[1], dtype=np.int32))
    mesh.update(calc_edges=True)
    mesh.shade_smooth()
    return mesh


def _add_shape_keys(skin: bpy.types.Object, template: np.ndarray, directions: np.ndarray, betas: np.ndarray) -> None:
    skin.shape_key_add(name="Basis", from_mix=False)
    for index, (direction, beta) in enumerate(zip(directions, betas, strict=True)):
        key = skin.shape_key_add(name=f"Shape{index:03}", from_mix=False)
        key.points.foreach_set("co", (template + direction).astype(np.float32).ravel())
        key.slider_min, key.slider_max, key.value = -SHAPE_LIMIT, SHAPE_LIMIT, beta


def _add_bones(rig: bpy.types.Object, joints: np.ndarray, vertices: np.ndarray, weights: np.ndarray) -> None:
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    root = bones.get("root") or bones.new("root")
    root.tail, root.use_deform = (0, joints[0, 2] / 2, 0), False
    owners = weights.argmax(1)
    for joint, name in enumerate(JOINTS):
        bone = bones.get(name) or bones.new(name)
        bone.use_connect = False
        bone.head, bone.tail = joints[joint], _tail(joint, joints, vertices[owners == joint])
        bone.align_roll(Vector(_bends_towards(name)))
        bone.parent = bones[JOINTS[PARENTS[joint]]] if joint else root
        bone.use_connect = bone.parent.tail == bone.head
    bpy.ops.object.mode_set(mode="OBJECT")


def _tail(joint: int, joints: np.ndarray, flesh: np.ndarray) -> np.ndarray:
    """The next joint along the limb, or where the bone's own vertices end."""
    name, head = JOINTS[joint], joints[joint]
    if joint in PARENTS:
        return joints[JOINTS.index(_TOWARDS[name]) if name in _TOWARDS else PARENTS.index(joint)]
    direction = head - joints[PARENTS[joint]]
    least = np.linalg.norm(direction) / 4
    if name == "head":
        direction = np.array([0, 0, 1.0])
    elif name.endswith("_foot"):
        direction[2] = 0
    direction /= np.linalg.norm(direction)
    return head + direction * ((flesh - head) @ direction).max(initial=least)


def _bends_towards(name: str) -> tuple[int, int, int]:
    """Where the bone's Z axis points, so that turning it about +X bends a spine, elbow, knee or finger."""
    part = name.rpartition("_")[2].rstrip("123")
    if part in ("hip", "knee"):
        return _BACK
    return _DOWN if part in ("ankle", "foot", "wrist", *FINGERS) else _FORWARD
