"""How two figures at rest correspond, whatever their rest poses and meshes."""

from dataclasses import replace

import numpy as np

from ..body.skeleton import FINGERS, JOINTS, PARENTS, SIDES
from ..steps import Steps
from . import rotations
from .figure import HIPS, JOINT, Figure, below

_AIMS = {
    JOINT[f"{side}_{bone}"]: JOINT[f"{side}_{tip}"]
    for side in SIDES
    for bone, tip in (
        *(("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"), ("wrist", "middle1")),
        *((f"{finger}{link}", f"{finger}{link + 1}") for finger in FINGERS for link in (1, 2)),
    )
}
"""The bones whose direction at rest is a matter of pose. That of a spine or a collar bone is a matter of build."""
_TRUNK = [0, *HIPS, *(JOINT[name] for name in ("spine1", "spine2", "spine3", "left_collar", "right_collar"))]
_PARTS = (
    _TRUNK,
    below("neck"),
    *(below(f"{side}_{end}") for side in SIDES for end in ("ankle", "wrist")),
    *([JOINT[f"{side}_{bone}"]] for side in SIDES for bone in ("knee", "shoulder", "elbow")),
)
_CHUNK = 256


def alignment(source: Figure, target: Figure) -> np.ndarray:
    """(52, 3, 3) the turns that put the target in the source's rest pose, as from an A-pose to a T-pose."""
    turns = np.tile(np.eye(3), (len(JOINTS), 1, 1))

    def spans(start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        return target.joints[end] - target.joints[start], source.joints[end] - source.joints[start]

    has = source.has & target.has
    for joint, parent in enumerate(PARENTS[1:], 1):
        side, _, part = JOINTS[joint].partition("_")
        turns[joint] = turns[parent]
        if part == "ankle":  # Both stand flat, so only the splay of the feet differs.
            ours, theirs = (span * (1, 1, 0) for span in spans(joint, JOINT[f"{side}_foot"]))
            turns[joint] = rotations.arc(ours, theirs)
        elif joint in _AIMS and has[joint] and has[_AIMS[joint]]:
            ours, theirs = spans(joint, _AIMS[joint])
            turns[joint] = rotations.arc(turns[parent] @ ours, theirs) @ turns[parent]
            if part == "wrist" and has[knuckles := [JOINT[f"{side}_index1"], JOINT[f"{side}_pinky1"]]].all():
                our_width, their_width = spans(*knuckles)
                turns[joint] = rotations.frame(theirs, their_width) @ rotations.frame(ours, our_width).T
    return turns


def nearest_vertices(source: Figure, target: Figure) -> Steps[np.ndarray]:
    """(V,) for each of the target's vertices, the source's vertex at the same place on the body."""
    aligned = target.posed(alignment(source, target)[None], target.joints[0])
    nearest = np.zeros(len(target.vertices), int)
    for part in _PARTS:
        ours, theirs = target.owned_by(part), source.owned_by(part)
        if len(ours) and len(theirs):
            points, among = replace(target, bulges=None).skin(aligned, ours)[0], source.vertices[theirs]
            points = (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-6) * np.ptp(among, axis=0)
            among = among - among.min(0)
            half_squares = (among**2).sum(1) / 2
            for start in range(0, len(ours), _CHUNK):
                rows = slice(start, start + _CHUNK)
                nearest[ours[rows]] = theirs[(half_squares - points[rows] @ among.T).argmin(1)]
                yield None
    return nearest


def fleshed(skeleton: Figure, source: Figure, ground: float) -> Figure:
    """The source's flesh on a figure that has none. Its soles lie at `ground`, if that is a plausible height."""
    scale, unalign = skeleton.size / source.size, rotations.inverse(alignment(source, skeleton))
    vertices, weights = np.zeros(source.vertices.shape), source.weights.copy()
    for joint in reversed(np.flatnonzero(~skeleton.has)):
        weights[:, PARENTS[joint]] += weights[:, joint]
        weights[:, joint] = 0
    for joint in np.flatnonzero(skeleton.has):
        offsets = scale * (source.vertices - source.joints[joint]) @ unalign[joint].T
        vertices += weights[:, joint, None] * (skeleton.joints[joint] + offsets)
    sole, ankle = source.vertices[:, 2].min(), JOINT["left_ankle"]
    ankle_height = scale * (source.joints[ankle, 2] - sole)
    if not 0.3 < (skeleton.joints[ankle, 2] - ground) / ankle_height < 3:
        ground = skeleton.joints[ankle, 2] - ankle_height
    feet = source.owned_by([*below("left_ankle"), *below("right_ankle")])
    vertices[feet, 2] = ground + scale * (source.vertices[feet, 2] - sole)
    return replace(skeleton, vertices=vertices, weights=weights)
