import numpy as np
import pytest
import torch
from dlordinal.losses import WKLoss
from dlordinal.output_layers import CLM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from woodqc_models.networks.clm import CumulativeLink
from woodqc_models.networks.grader import kappa_loss

KNOWN = {
    "logit": [0.377541, 0.244919, 0.195115, 0.182426],
    "probit": [0.308538, 0.382925, 0.241730, 0.066807],
    "cloglog": [0.454761, 0.352944, 0.180981, 0.011314],
}
DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def link(name, first, steps, slope=1.0):
    layer = CumulativeLink(len(steps) + 2, name, slope)
    layer.place(torch.tensor([first]), torch.tensor(steps) ** 2)
    return layer


@pytest.mark.parametrize("name", KNOWN)
def test_each_link_gives_the_known_values_in_training_and_in_serving(name):
    layer, latent = link(name, 0.0, [1.0, 1.0]), torch.tensor([0.5])
    assert layer(latent).exp()[0].tolist() == pytest.approx(KNOWN[name], abs=2e-6)
    assert layer.probabilities(latent)[0].tolist() == pytest.approx(KNOWN[name], abs=2e-6)


@pytest.mark.parametrize("name", KNOWN)
def test_each_link_equals_dlordinal_s(name):
    theirs, latent = CLM(5, name), torch.linspace(-1, 3, 9)
    ours = link(name, theirs.thresholds_b_.item(), theirs.thresholds_a_.tolist())
    torch.testing.assert_close(ours.probabilities(latent), theirs(latent[:, None]), atol=1e-6, rtol=0)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", KNOWN)
@given(st.lists(st.floats(0.01, 3), max_size=8), st.floats(0.1, 10), st.floats(-500, 500))
def test_it_follows_its_definition_and_stays_finite_however_far_off(name, steps, slope, latent):
    layer = link(name, -1.0, steps, slope)
    log_p = layer(torch.tensor([latent]))[0]
    expected = DISTRIBUTIONS[name].cdf(slope * (layer.thresholds.detach().double().numpy() - latent))
    np.testing.assert_allclose(log_p.detach().exp().cumsum(0), [*expected, 1], atol=1e-4)
    log_p.sum().backward()
    assert log_p.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


@pytest.mark.parametrize(("name", "latent"), [("cloglog", -1.0), ("probit", -3.5), ("logit", -30.0)])
def test_a_probability_that_float32_rounds_to_zero_keeps_its_logarithm(name, latent):
    log_p = link(name, 0.0, [1.0, 1.0])(torch.tensor([latent]))[0]
    tails = DISTRIBUTIONS[name].sf(np.array([1, 2]) - latent)
    assert log_p[2:].tolist() == pytest.approx(np.log([tails[0] - tails[1], tails[1]]), rel=1e-4)


@pytest.mark.parametrize(("power", "weights"), [(1, "linear"), (2, "quadratic")])
def test_the_kappa_loss_is_one_minus_kappa(power, weights):
    torch.manual_seed(0)
    grades, answers = torch.randint(5, (2, 40))
    expected = 1 - cohen_kappa_score(grades, answers, weights=weights)
    assert kappa_loss(torch.eye(5)[answers], grades, power).item() == pytest.approx(expected, abs=1e-5)
    soft = torch.rand(40, 5).softmax(1)
    assert kappa_loss(soft, grades, power).item() == pytest.approx(WKLoss(5, weights)(soft, grades).item(), abs=1e-4)
