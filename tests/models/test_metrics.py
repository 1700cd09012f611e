import numpy as np
import pytest
from dlordinal import metrics as dlordinal
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from tests.models.conftest import recipe_for
from woodqc_models.data.masks import IGNORED
from woodqc_models.evaluation.metrics import confusion, figures, photo_figures
from woodqc_models.evaluation.predictions import Prediction
from woodqc_models.evaluation.tally import Tally

GRADER, SEGMENTER = recipe_for("grade"), recipe_for("segment")
seeds = st.integers(0, 999)


def tally_of(truth, predicted, probabilities=None):
    tally = Tally(GRADER)
    for index, pair in enumerate(zip(truth, predicted, strict=True)):
        tally.add(
            np.array(pair[0]), Prediction(np.array(pair[1]), None if probabilities is None else probabilities[index])
        )
    return tally


@given(seeds)
def test_grade_figures_equal_scikit_learn_s_even_where_grades_are_absent(seed):
    rng = np.random.default_rng(seed)
    (truth, predicted), probabilities = rng.choice([0, 1, 4, 5, 9], (2, 30)), rng.dirichlet(np.ones(10), 30)
    assert tally_of(truth, predicted, probabilities).figures() == pytest.approx(
        {
            "qwk": sklearn.cohen_kappa_score(truth, predicted, weights="quadratic", labels=range(10)),
            "accuracy": sklearn.accuracy_score(truth, predicted),
            "top_2": sklearn.top_k_accuracy_score(truth, probabilities, k=2, labels=range(10)),
            "top_3": sklearn.top_k_accuracy_score(truth, probabilities, k=3, labels=range(10)),
            "min_sensitivity": sklearn.recall_score(truth, predicted, labels=np.unique(truth), average=None).min(),
            "one_off": np.mean(abs(truth - predicted) <= 1),
            "mae": sklearn.mean_absolute_error(truth, predicted),
            "bias": np.mean(predicted - truth),
        }
    )


@given(seeds)
def test_they_equal_dlordinal_s_where_every_grade_occurs(seed):
    truth = np.arange(200) % 10
    predicted = (truth + np.random.default_rng(seed).integers(-2, 3, 200)).clip(0, 9)
    found = figures(confusion(truth, predicted, 10), GRADER)
    assert found["one_off"] == pytest.approx(dlordinal.accuracy_off1(truth, predicted))
    assert found["min_sensitivity"] == pytest.approx(dlordinal.minimum_sensitivity(truth, predicted))


@pytest.mark.parametrize("seed", range(3))
def test_pooled_mask_figures_equal_scikit_learn_s(seed):
    truth, predicted = np.random.default_rng(seed).choice([0, 1, 2, 3, 5], (2, 200)).astype(np.uint8)
    found = figures(confusion(truth, predicted, 6), SEGMENTER.model_copy(update={"unscored": ("Rot",)}))
    assert found["mean_iou"] == pytest.approx(sklearn.jaccard_score(truth, predicted, labels=[3, 5], average="macro"))
    assert "iou Discoloration" not in found
    means = {"precision": sklearn.precision_score, "recall": sklearn.recall_score, "f1": sklearn.f1_score}
    for name, score in (means | {"iou": sklearn.jaccard_score}).items():
        assert found[f"{name} Rot"] == pytest.approx(score(truth == 2, predicted == 2))
        assert found[f"all_{name}"] == pytest.approx(score(truth, predicted, average="macro"))
    for name, score in {"accuracy": sklearn.accuracy_score, "kappa": sklearn.cohen_kappa_score}.items():
        assert found[f"{name} Rot"] == pytest.approx(score(truth == 2, predicted == 2))
        assert found[f"all_{name}"] == pytest.approx(score(truth, predicted))
    assert found["model_score"] == pytest.approx(
        (found["all_f1"] + 2 * found["f1 Rot"] + found["f1 Ingrowth/Crack"]) / 4
    )


def test_a_photo_is_scored_by_the_rot_paper_s_rules():
    truth = [0, 0, 1, 1, 1, 1, 2, 2, 2, 3, IGNORED]
    found = photo_figures(confusion(truth, [0, 1, 1, 1, 1, 1, 2, 2, 1, 1, 4], 6), SEGMENTER)
    assert (found["photo_iou Rot"], found["photo_pixel_diff Rot"]) == pytest.approx((2 / 3, 1 / 8))
    assert found["photo_all_pixel_diff"] == pytest.approx(3 / 8)
    for label, expected in {"Discoloration": [1, 1, 1, 0], "PressureWood": [0, 0, -1, 1]}.items():
        assert [found[f"photo_{name} {label}"] for name in ("iou", "f1", "kappa", "pixel_diff")] == expected
    all_f1 = np.mean([2 / 3, 8 / 11, 4 / 5, 0, 1, 1])
    assert found["photo_model_score"] == pytest.approx((all_f1 + 2 * 4 / 5 + 1) / 4)


def test_a_recipe_can_weigh_its_own_defects():
    found = figures(confusion([1, 1, 3, 3], [1, 3, 3, 3], 6), SEGMENTER.changed({"severity": {"PressureWood": 3}}))
    assert found["model_score"] == pytest.approx(((2 / 3 + 4 / 5) / 2 + 3 * 4 / 5) / 4)


def test_intervals_have_the_binomial_width_and_widen_for_photos_that_err_together():
    tally = tally_of([0] * 400, np.arange(400) // 20 % 2)
    by_photo, unit = tally.intervals([str(index) for index in range(400)])
    assert (unit, by_photo["accuracy"]) == ("photos", pytest.approx((0.451, 0.549), abs=0.006))
    by_group, unit = tally.intervals([str(index // 20) for index in range(400)])
    assert (unit, by_group["accuracy"]) == ("groups", pytest.approx((0.3, 0.7), abs=0.051))
