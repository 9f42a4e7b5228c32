import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from sahmr_blender.engine.body.landmarks import landmark_markers
from sahmr_blender.engine.body.skin import free_model
from sahmr_blender.engine.networks.pipeline import CPU, Networks, SetInView
from sahmr_blender.engine.networks.sight import Sight, landmarks_named
from sahmr_blender.engine.networks.soundings import SOUNDED, Soundings
from sahmr_blender.engine.recovery.guess import guess_bodies
from sahmr_blender.engine.recovery.observed import Observed
from sahmr_blender.engine.scene.scene import Scene
from sahmr_blender.engine.scene.site import Site
from training.boxes import Boxes
from training.chance import turn
from training.corpus import UPRIGHT
from training.poses import SHOULDERS

LEGS = landmarks_named("knee", "ankle", "heel", "toe")


def boxes(*corners):
    low, high = torch.tensor(corners).float().unbind(1)
    made = Boxes.between(low, high, torch.eye(3).expand(len(low), 3, 3), torch.ones(len(low), dtype=torch.bool))
    return Boxes(*(part.transpose(0, 1) for part in vars(made).values()))


FLOOR, COUNTER = [[-6, -6, -0.3], [6, 6, 0]], [[-1, -1, 0], [1, -0.5, 1]]


def behind_a_counter(eye):
    """Someone who stands at the origin, and whose legs the eyes do not report."""
    body, skin = free_model()
    rotations = torch.eye(3).repeat(1, 22, 1, 1)
    rotations[0, 0], rotations[0, SHOULDERS] = UPRIGHT, turn(2, torch.tensor([-1.3, 1.3]))
    posed = body.pose(rotations, torch.zeros(1, 10), torch.zeros(1, 3))
    pelvis = -skin.points(posed)[..., 2].min() * torch.eye(3)[2]
    rays = normalize(landmark_markers()(posed) + pelvis - eye, dim=-1)
    known = torch.ones(1, 33).index_fill(1, torch.tensor(LEGS), 0)
    return Observed(eye[None], rays, known, known, torch.zeros(1, 33), torch.ones(1)), pelvis


@pytest.mark.parametrize("seed", range(3))
def test_training_and_the_product_sound_a_set_alike(seed):
    torch.manual_seed(seed)
    eye, room = torch.tensor([0, -3, 1.6]) + 0.4 * torch.randn(3), boxes(FLOOR, COUNTER)
    observed, _ = behind_a_counter(eye)
    sight = Sight.of(
        observed.rays, torch.ones(1, 33), observed.visibility, observed.depth_m, torch.eye(3)[2:], torch.ones(1)
    )
    R = sight.R_world_view

    def in_boxes(origins, directions, _limit):
        return room.cast(origins @ R.mT + eye, directions @ R.mT, torch.tensor([True]))

    real = Soundings.of(sight, SetInView(Site(Scene(*room.mesh(0)), np.zeros(3)), eye[None], sight).cast)
    trained = Soundings.of(sight, in_boxes)
    assert real.ranges[0, SOUNDED.index(LEGS[0])] < (eye - torch.tensor([0, 0, 0.5])).norm() - 0.4
    # A ray within a disc's radius of an edge may go either way.
    for found, expected in zip(vars(real).values(), vars(trained).values(), strict=True):
        assert torch.isclose(found, expected, atol=0.01).float().mean() > 0.85


def test_no_set_gives_features_of_zero():
    sight = behind_a_counter(torch.tensor([0, -3, 1.6]))[0].sight()
    assert not Soundings.none(1).features(sight).any()


@pytest.mark.parametrize("eye", [(0, -3, 1.6), (1.5, -2.5, 1.4), (-1, -4, 2.2)])
def test_someone_behind_a_counter_stands_there(eye):
    observed, pelvis = behind_a_counter(torch.tensor(eye))
    site = Site(Scene(*boxes(FLOOR, COUNTER).mesh(0)), np.zeros(3))
    guess, _ = guess_bodies(observed, site, Networks.shipped(CPU), None)
    assert (guess.pelvis[0] - pelvis).norm() < 0.2
    assert free_model()[1].points(guess.posed())[..., 2].min().abs() < 0.05
