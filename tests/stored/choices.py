"""The settings of the stored scene, none of them a default, by their owner and their path from it."""

SETTINGS = {
    "Scene": {
        "sahmr.polish": False,
        "sahmr.best": True,
        "sahmr.smoothing": 0.75,
        "sahmr.in_place": True,
        "sahmr.redo_start": 3,
        "sahmr.redo_end": 6,
        "sahmr_display.contacts": True,
        "sahmr_deliver.tolerance_cm": 0.5,
        "sahmr_marks.length": 2.25,
    },
    "Take Camera": {
        "sahmr.queued": True,
        "sahmr_match.who": "EVERYONE",
        "sahmr_match.height": 1.75,
        "sahmr_match.find_focal": True,
        "sahmr_match.show_pairs": False,
        "sahmr_precision.tracker_space": "source",
    },
    "Sitter": {"sahmr_reference.set_softness": True, "sahmr_reference.seat_give_cm": 8.0},
}
PIN = (1.08, 1.42, 0.62)
"""The sitter's left hand is pinned here, on the arm of the sofa."""
FRAMES = range(1, 9)
