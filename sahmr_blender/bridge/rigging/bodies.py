"""Which body a rig is: the free one, or the user's licensed model. Results always come on the free body."""

from pathlib import Path

import bpy
import numpy as np

from ...engine.body.arrays import BodyArrays, free_body
from ...engine.body.licensed import LicensedBody, read_model
from ...engine.body.skeleton import JOINTS
from ...engine.errors import RecoveryError
from ...engine.result import Result
from ...engine.steps import Steps, at_once
from ...engine.transfer import conversion
from ..drafts import Drafts
from ..preferences import preference
from . import correctives
from . import rig as rigs

_MODEL = "sahmr_model"
"""On a rig of a licensed model: its `name`, `digest` and `betas`. `rig.sahmr.betas` stays the free body's."""


def preferred() -> LicensedBody | None:
    return read_model(Path(bpy.path.abspath(path)).expanduser()) if (path := preference("body_model")) else None


def draft(drafts: Drafts, free_betas: np.ndarray, name: str) -> Steps[bpy.types.Object]:
    """A rig of the preferred body, shaped like the free body with `free_betas`."""
    if not (model := preferred()):
        return (yield from rigs.draft_rig(drafts, free_body(), free_betas, name))
    betas = yield from conversion.fitted_shape(model, free_betas)
    rig = yield from rigs.draft_rig(drafts, model, betas, name)
    for idle in np.flatnonzero(~model.has):
        rig.data.bones[JOINTS[idle]].hide, rig.data.bones[JOINTS[idle]].use_deform = True, False
    yield from correctives.add(rig, model)
    rig.sahmr.betas, rig[_MODEL] = free_betas, {"name": model.name, "digest": model.digest, "betas": betas.tolist()}
    return rig


def draft_reshape(
    drafts: Drafts, rig: bpy.types.Object, free_betas: np.ndarray
) -> Steps[tuple[BodyArrays, np.ndarray]]:
    """Gives the rig another shape on landing. It returns what `shaped_body` will then."""
    body, before = shaped_body(rig)
    if np.allclose(free_betas, rig.sahmr.betas, atol=1e-4):
        return body, before
    betas = (yield from conversion.fitted_shape(body, free_betas)) if isinstance(body, LicensedBody) else free_betas
    yield from rigs.draft_reshape(drafts, rig, body, before, betas)

    def note() -> None:
        rig.sahmr.betas = free_betas
        if isinstance(body, LicensedBody):
            rig[_MODEL]["betas"] = betas.tolist()
            at_once(correctives.drive(rig, body))

    drafts.on_landing(note)
    return body, betas


def shaped_body(rig: bpy.types.Object) -> tuple[BodyArrays, np.ndarray]:
    """The rig's body model, and its shape values in that model."""
    if not (built := rig.get(_MODEL)):
        return free_body(), np.array(rig.sahmr.betas)
    if not (model := preferred()) or model.digest != built["digest"]:
        raise RecoveryError(
            f"'{rig.name}' was built from '{built['name']}'. Choose that file as the Body Model in the preferences."
        )
    return model, np.array(built["betas"])


def drawn_body(rig: bpy.types.Object) -> BodyArrays:
    """For drawing, which must not fail. If the model's file is not at hand, the mesh will not match."""
    try:
        return shaped_body(rig)[0]
    except RecoveryError:
        return free_body()


def for_rig(rig: bpy.types.Object, result: Result, person: int) -> Steps[tuple[Result, BodyArrays]]:
    """The result with that person on the rig's own body, and that body."""
    body, betas = shaped_body(rig)
    return (yield from on_body(body, betas, result, person)), body


def on_body(body: BodyArrays, betas: np.ndarray, result: Result, person: int) -> Steps[Result]:
    return (yield from conversion.converted(result, person, body, betas)) if isinstance(body, LicensedBody) else result


def on_mesh(rig: bpy.types.Object, values: np.ndarray) -> np.ndarray:
    """From values for the free body's vertices to those for the rig's."""
    body = shaped_body(rig)[0]
    return values[conversion.free_vertices(body)] if isinstance(body, LicensedBody) else values
