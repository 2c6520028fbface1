import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from mlwgpu import device
from mlwgpu.hierarchy import DropoutNetworkClassifier, network

torch = pytest.importorskip("torch")

X, Y = load_digits(return_X_y=True)


def small(**settings):
    return DropoutNetworkClassifier(
        **{"hidden": (32, 32), "epochs": 100, "device": "cpu", "random_state": 0, **settings}
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_without_dropout_it_is_as_accurate_as_scikit_learns():
    theirs = MLPClassifier((32, 32), batch_size=600, learning_rate_init=0.01, max_iter=100, random_state=0)
    expected = theirs.fit(X[:1200:2] / 16, Y[:1200:2]).score(X[1200:] / 16, Y[1200:])
    ours = small(dropout=0).fit(X[:1200:2], Y[:1200:2]).score(X[1200:], Y[1200:])
    assert ours == pytest.approx(expected, abs=0.04)  # other first weights; three standard errors


def test_the_arrays_give_the_loss_that_torch_saw_whatever_the_inputs_scale():
    moved = X[:300] * 1000 + 5e4
    model = small(dropout=0, epochs=10).fit(moved, Y[:300])
    loss = -np.log(model.predict_proba(moved)[np.arange(300), Y[:300]]).mean()
    assert loss == pytest.approx(small(dropout=0, epochs=11).fit(X[:300], Y[:300]).loss_curve_[-1], rel=1e-3)


def test_the_default_has_the_papers_shape_and_rates():
    model = DropoutNetworkClassifier(epochs=1, device="cpu").fit(X[:20], Y[:20])
    assert [layer.shape for layer in model.network_.weights] == [(64, 300), (300, 400), (400, 300), (300, 10)]
    rates = [network.learning_rate_at(step, model.learning_rate, model.decay) for step in (0, 500, 10_000, 20_000)]
    assert rates[:2] == pytest.approx([0.01, 0.0061], abs=5e-5)
    assert rates[2] == rates[3]


def test_dropout_silences_its_share_and_keeps_the_mean():
    identity, zero = torch.eye(50), torch.zeros(50)
    generator = torch.Generator().manual_seed(0)
    out = network._forward(torch, torch.ones(400, 50), [identity] * 2, [zero] * 2, 0.25, generator).numpy()
    assert [(out == 0).mean(), out.mean()] == pytest.approx([0.25, 1], abs=0.02)


def test_a_seed_repeats_and_torchs_own_generator_is_left_alone():
    before = torch.get_rng_state()
    first, again, other = (small(epochs=5, random_state=s).fit(X[:50], Y[:50]).predict_proba(X[:9]) for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("visible", "variable", "asked", "expected"),
    [
        (True, "auto", "auto", "cuda"),
        (False, "auto", "auto", "cpu"),
        (True, "cpu", "auto", "cpu"),
        (True, "auto", "cpu", "cpu"),
    ],
)
def test_it_takes_a_gpu_if_there_is_one(monkeypatch, visible, variable, asked, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: visible)
    monkeypatch.setattr(device, "REQUESTED", variable)
    assert network.torch_device(asked) == expected


def test_a_request_for_cuda_never_falls_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="torch sees no GPU"):
        small(device="cuda").fit(X[:20], Y[:20])


@pytest.mark.gpu
def test_the_gpu_trains_as_well_as_the_cpu():
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    cpu, gpu = (small(device=name, dropout=0.1).fit(X[::2], Y[::2]).score(X[1::2], Y[1::2]) for name in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, abs=0.04)
