import pytest
import torch

from learners.meta import Method, meta_loss


def pull_towards(targets):
    return lambda weights: (weights[0] - torch.tensor(targets)).square().sum() / 2


# One step of 0.25 takes the two tasks from 0 to 1 and 2, which is 5 and 8 short of their queries.
@pytest.mark.parametrize(
    ("method", "expected"),
    [(Method.FOMAML, -13.0), (Method.MAML, -13.0 * 0.75), (Method.REPTILE, -3.0)],
)
def test_meta_gradient_matches_the_closed_form(method, expected):
    start = torch.zeros(1, requires_grad=True)
    support, query = pull_towards([4.0, 8.0]), pull_towards([6.0, 10.0])
    meta_loss(method, (start.expand(2),), support, query, steps=1, rate=0.25).backward()
    assert start.grad.item() == pytest.approx(expected)
