import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from learners.communities.graph import adjacency, spectral_labels
from learners.hawkes import baselines
from learners.hawkes.adaptation import Tasks, constrain
from learners.hawkes.harmless import Harmless, fit_harmless
from learners.hawkes.predictors import GammaPoisson
from learners.hawkes.process import MAX_BRANCHING, simulate
from learners.hawkes.sequences import Sequences
from learners.meta import Method
from tests.support.events import planted_links, sequences_of

PROCESSES = np.array([[0.3, 0.2, 2.0], [1.0, 0.6, 8.0], [4.0, 0.3, 3.0]])
LABELS = np.arange(300) % 3


def fit(sequences, links, count, method=Method.MAML):
    rng, graph = np.random.default_rng(0), adjacency(links, len(sequences))
    start = Harmless.from_labels(sequences, spectral_labels(graph, count, rng), count, method)
    return fit_harmless(start, sequences, graph, rng)


def test_maximum_likelihood_recovers_a_simulated_process():
    sequences = simulate(np.tile(PROCESSES[1], (200, 1)), 20, np.random.default_rng(0))
    assert baselines.fit_common(sequences).parameters[0, 0] == pytest.approx(PROCESSES[1], rel=0.06)


@pytest.mark.parametrize("baseline", [baselines.fit_separate, baselines.fit_multi_task])
def test_long_sequences_get_their_own_parameters(baseline):
    truth = np.array([[1, 0.5, 8], [4, 0.6, 20]])
    found = baseline(simulate(truth, 1000, np.random.default_rng(0)))
    assert found.parameters[:, 0] == pytest.approx(truth, rel=0.15)


@pytest.mark.parametrize("method", [*Method, None])
def test_planted_communities_and_their_processes_are_recovered(method):
    rng = np.random.default_rng(0)
    sequences = simulate(PROCESSES[LABELS], 12, rng)
    model = fit(sequences, planted_links(LABELS, rng, within=4, between=1), 3, method)
    found = model.predictor(sequences).pooled_weights(3).argmax(axis=1)
    assert adjusted_rand_score(LABELS, found) > 0.9
    learned = constrain(torch.tensor(model.communities[:, :3])).numpy()
    learned = learned[learned[:, 0].argsort()]
    assert learned[:, 0] == pytest.approx(PROCESSES[:, 0], rel=0.25)
    assert learned[:, 1] == pytest.approx(PROCESSES[:, 1], abs=0.12)
    assert learned[1, 2] == pytest.approx(PROCESSES[1, 2], rel=0.25)


def test_the_graph_helps_short_sequences_and_is_trusted_only_if_it_does():
    rng = np.random.default_rng(1)
    sequences = simulate(PROCESSES[LABELS], 3, rng)
    past = sequences.until(1)
    true, shuffled = (fit(past, planted_links(x, rng), 3) for x in (LABELS, np.sort(LABELS)))
    gain = [m.predictor(past).log_density(sequences, 1, 3).sum() for m in (true, shuffled)]
    assert gain[0] > gain[1] + 20
    assert true.trust > 0.8 > shuffled.trust


def test_without_excitation_adaptation_is_the_gamma_poisson_posterior():
    sequences = sequences_of([[], [1.0], np.linspace(0.1, 9, 400)], 0, 10)
    community = np.array([[np.log(0.5), -60, 0, np.log(3), 0, 0]])
    mixture = Harmless(community, np.ones(1), np.ones((3, 1)), 0.5, Method.MAML).predictor(
        sequences
    )
    posterior = GammaPoisson(3.0 + sequences.lengths, np.full(3, 3 / 0.5 + 10))
    rates = mixture.parameters[..., 0]
    assert (mixture.weights * rates).sum(axis=1) == pytest.approx(posterior.rate)
    variance = (mixture.weights * rates**2).sum(axis=1) - posterior.rate**2
    assert variance == pytest.approx(posterior.rate / posterior.exposure)


@pytest.mark.parametrize("seed", range(3))
def test_mamls_meta_gradient_is_the_slope_of_the_adapted_likelihood(seed):
    rng = np.random.default_rng(seed)
    tasks = Tasks.staged(simulate(PROCESSES, 4, rng), Method.MAML)
    weights = torch.tensor(rng.random((len(tasks.cut), 2)))
    communities = torch.tensor(rng.normal([0, -1, 1, 1, 2, 2], 0.3, (2, 6)), requires_grad=True)
    (gradient,) = torch.autograd.grad(tasks.meta_loss(communities, weights), communities)
    step = torch.tensor(rng.normal(0, 1e-6, (2, 6)))
    after, before = (
        -(weights * tasks.log_density(*tasks.adapted(communities + s))).sum() for s in (step, -step)
    )
    assert (gradient * step).sum().item() == pytest.approx((after - before).item() / 2, rel=1e-5)


@pytest.mark.parametrize("method", Method)
def test_a_runaway_sequence_never_gets_an_explosive_process(method):
    runaway = np.log(np.arange(2, 1500))
    sequences = sequences_of([runaway, [1.0] * 50, [], [3.0]], 0, runaway[-1])
    mixture = fit(sequences, [[0, 1], [2, 3]], 2, method).predictor(sequences)
    assert mixture.parameters.min() > 0
    assert mixture.parameters[..., 1].max() <= MAX_BRANCHING
    assert np.isfinite(mixture.expected(sequences, sequences.end, 1e4)).all()


def test_the_unit_of_time_does_not_matter():
    days = simulate(PROCESSES[LABELS[:30]], 3, np.random.default_rng(0))
    hours = Sequences(days.times * 24 + 1000, days.offsets, 1000, 1072)
    one, other = (fit(s, [], 1).predictor(s).after(s, s.end).chance(s.span) for s in (days, hours))
    assert one == pytest.approx(other, rel=1e-4)
