"""How wrong an estimate is."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from sahmr_blender.engine.body.model import Posed
from sahmr_blender.engine.body.skeleton import BODY_JOINTS, JOINTS
from sahmr_blender.engine.body.skin import TOUCH_M
from sahmr_blender.engine.networks.estimate import Estimate

LIMB_JOINTS = [
    JOINTS.index(f"{side}_{part}")
    for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]
JOINT_WEIGHTS = torch.full((BODY_JOINTS,), 0.4).index_fill(0, torch.tensor(LIMB_JOINTS), 1.0)
JOINT_WEIGHTS /= JOINT_WEIGHTS.mean()


def touch_labels(gaps: Tensor) -> Tensor:
    """Soft, because the corpus's planted feet are a centimetre or two off the floor."""
    return ((TOUCH_M + 0.005 - gaps) / 0.005).sigmoid()


def body_losses(estimate: Estimate, posed: Posed, truth: Posed, pad_gaps: Tensor) -> dict[str, Tensor]:
    """Means, unweighted. `posed` is the estimate's body, perhaps rescaled. Lengths are in metres."""
    weights = JOINT_WEIGHTS.to(pad_gaps)
    error = posed.joints - truth.joints
    relative = (error - error[:, :1]).norm(dim=-1)
    distance = truth.joints[:, 0].norm(dim=-1)
    range_ratio = posed.joints[:, 0].norm(dim=-1) / distance
    across = (normalize(posed.joints, dim=-1) - normalize(truth.joints, dim=-1)).norm(dim=-1) * distance[:, None]
    own_range_error = (estimate.pelvis.norm(dim=-1) / distance).log().abs()
    missed = torch.cat([own_range_error[:, None], relative[:, 1:]], 1).detach()
    return {
        "joints": (relative * weights).mean(),
        "across": (across * weights).mean(),
        "range": range_ratio.log().abs().mean(),
        "global": error.norm(dim=-1).mean(),
        "turns": (posed.turns - truth.turns).flatten(-2).norm(dim=-1).mean(),
        "shape": (estimate.betas[:, 1:] - truth.betas[:, 1:]).square().mean(),
        "spread": (missed * (-estimate.log_spread).exp() + estimate.log_spread).mean(),
        "touching": binary_cross_entropy_with_logits(estimate.touching, touch_labels(pad_gaps)),
    }
