import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from woodqc.inspection.grade import grade_range, median_grade
from woodqc_models.export.calibration import fit_familiarity, mass_before, range_level

distributions = st.lists(st.floats(1e-6, 1), min_size=2, max_size=10).map(lambda p: np.float32(np.array(p) / sum(p)))


def test_the_median_can_be_a_narrow_grade():
    assert median_grade(np.float32([0.45, 0.1, 0.45])) == 1


@given(distributions, st.floats(0, 1), st.data())
def test_a_range_holds_a_grade_exactly_when_its_level_reaches_the_grade_s_score(probabilities, level, data):
    truth = data.draw(st.integers(0, len(probabilities) - 1))
    low, high = grade_range(probabilities, level)
    assert low <= median_grade(probabilities) <= high
    assert (low <= truth <= high) == (mass_before(probabilities, truth) <= level)


def test_nine_calibrations_in_ten_cover_90_percent():
    # For uniform scores, the level is the coverage.
    levels = np.array([range_level(scores) for scores in np.random.default_rng(0).random((400, 300))])
    assert 0.87 < (levels >= 0.9).mean() < 0.96
    assert levels.mean() < 0.93


def test_too_few_photos_give_the_whole_scale():
    assert grade_range(np.float32([0, 1, 0]), range_level([0.1] * 21)) == (0, 2)
    assert range_level([0.1] * 22) == 0.1


def test_one_stray_photo_does_not_make_other_material_familiar():
    training, held_out, later = np.random.default_rng(0).normal(size=(3, 40, 8)).astype(np.float32)
    held_out[0] += 50
    familiarity = fit_familiarity(training, held_out)
    assert max(map(familiarity.unfamiliarity, later)) < 1 < min(map(familiarity.unfamiliarity, later + 5))
