"""How far a body can be believed, and what is likely wrong with the shot when it cannot."""

import numpy as np
from torch import Tensor

from ..body.stature import stature_m
from ..camera import Camera
from ..errors import RecoveryError
from ..networks.sight import MAIN
from ..scene.scene import Scene
from ..solver.footing import Gaps
from .context import Context
from .fit import Fit

PLAUSIBLE_STATURES_M = (0.95, 2.1)
HELD_WITHIN_M = 0.08


def supported(gaps: Gaps) -> Tensor:
    """(n,) whether anything is close under the body."""
    return ((gaps.gaps.abs() < HELD_WITHIN_M + gaps.give) & (gaps.normals[..., 2] > 0.5)).any(1)


def confidence(fit: Fit, gaps: Gaps) -> Tensor:
    """(n,) from 0 to 1."""
    observed, spreads = fit.observed, fit.guess.spreads
    misses = observed.misses_m(fit.state.posed) * observed.known * observed.visibility
    doubt = (
        (misses[:, MAIN].square().mean(1) / 0.09**2) + (spreads[:, 1:].mean(1) / 0.16) ** 2 + (spreads[:, 0] / 0.1) ** 2
    )
    return observed.presence.sqrt() * (-doubt).exp() * (1.0 if supported(gaps).any() else 0.35)


def warnings_about(context: Context, fit: Fit, gaps: Gaps) -> list[str]:
    stature = float(stature_m(fit.state.betas[0]))
    unsupported = not supported(gaps).any() and (context.still or np.ptp(context.times_s(fit.rows)) > 1)
    implausible = not PLAUSIBLE_STATURES_M[0] <= stature <= PLAUSIBLE_STATURES_M[1] and not context.request.height_m
    warnings = []
    if unsupported:
        warnings.append(
            "Nothing in the set supports the body, so its distance is a guess. "
            "Unless the person is in mid-air, check the camera's place and the set's scale."
        )
    if implausible:
        warnings.append(
            f"The person comes out {stature:.2f} m tall. If that is wrong, check the set's scale and the camera's "
            "height and focal length, or give their height."
        )
    if context.request.scene:
        return _faults_of_set(context.site.scene, fit.camera.select([0]), unsupported or implausible) + warnings
    return warnings


def _faults_of_set(scene: Scene, camera: Camera, suspect: bool) -> list[str]:
    extent = scene.high - scene.low
    # The floor of a room in centimetres still holds the body up, so size is judged even when all seems well.
    if extent.max() < 0.5 or (extent[2] > (60 if suspect else 150) and extent.max() < 20 * extent[2]):
        size = " x ".join(f"{length:.3g}" for length in extent)
        return [f"The set measures {size} m, so its unit is probably wrong. Scale it to metres, or give --scene-unit."]
    if not suspect:
        return []
    if extent[2] > 1.15 * extent[1] and extent[0] > extent[1] and extent[2] > 2.5:
        return ["The set seems to lie on its side, with Y up. Turn it so that Z is up, or give --scene-up y."]
    if not _sees(camera, scene):
        raise RecoveryError("The camera sees no part of the set. Aim it at the set, or choose another camera or set.")
    return []


def _sees(camera: Camera, scene: Scene) -> bool:
    """Generously: rays go out well beyond the frame, since the floor may be just below it."""
    grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 1.5, 21)] * 2), -1).reshape(1, -1, 2) * (
        camera.width,
        camera.height,
    )
    rays = camera.rays(grid)[0]
    middle = camera.project(((scene.low + scene.high) / 2)[None, None])[0, 0] / (camera.width, camera.height)
    return bool(
        (np.abs(middle - 0.5) < 0.5).all()
        or np.isfinite(scene.cast(camera.position, rays[np.isfinite(rays[:, 0])])).any()
    )
