"""The CPU platform's matrix products against PyTorch's."""

import pytest

pytestmark = pytest.mark.model  # They need no weights, but compiling them takes as long.
# uint8 stands for 4 bits.
TOLERANCES = {"int8": 0.01, "uint8": 0.09}


@pytest.fixture(params=["bfloat16", "float16", "int8", "uint8"])
def case(request):
    import torch

    from pickcite.engines.cpu.products import Matrix

    torch.manual_seed(0)
    # Neither size is a whole number of tiles, and each 16-bit type holds these values.
    weight = (torch.randn(600, 300) * 64).round().clamp(-255, 255) / 1024
    matrix = Matrix(weight.shape, getattr(torch, request.param)).filled(weight)
    return weight, matrix, torch.randn(29, 300), TOLERANCES.get(request.param, 1e-6)


def error(found, expected):
    return float(((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max())


def test_a_product_is_right_for_inputs_of_any_shape_and_type(case):
    weight, matrix, x, tolerance = case
    for given in (x, x[0], x[:28].view(4, 7, 300), x.bfloat16(), x.half(), x.T.contiguous().T):
        assert error(matrix(given), given.float() @ weight.T) < tolerance
    assert matrix(x[:0]).shape == (0, 600)
    assert not matrix(0 * x).any()


def test_a_row_does_not_depend_on_its_neighbours(case):
    _, matrix, x, _ = case
    x[5] *= 1e4
    together = matrix(x)
    for count in range(1, len(x)):
        assert matrix(x[-count:]).equal(together[-count:])


def test_an_outlier_leaves_the_other_activations_their_precision(case):
    weight, matrix, x, tolerance = case
    plain = x @ weight.T
    x[:, 7] += 300
    outlier = 0 * x
    outlier[:, 7] = 300
    assert error(matrix(x) - matrix(outlier), plain) < max(tolerance, 1e-4)


def test_four_bits_are_nearer_than_plain_rounding_and_never_overflow():
    import torch

    from pickcite.engines.cpu.products import NIBBLES, Matrix

    torch.manual_seed(0)
    weight = torch.randn(64, 128)
    low, high = weight.view(-1, 32).aminmax(dim=1, keepdim=True)
    plain = ((weight.view(-1, 32) - low) / (high - low) * 15).round() * (high - low) / 15 + low
    found = Matrix(weight.shape, NIBBLES).filled(weight)(torch.eye(128)).T
    assert (found - weight).norm() < 0.96 * (plain.view(64, 128) - weight).norm()
    for value in (3.0, -3.0, 0.0):
        same = torch.full((64, 128), value)
        sums = Matrix(same.shape, NIBBLES).filled(same)(torch.ones(1, 128))
        assert sums.flatten().tolist() == pytest.approx([128 * value] * 64, rel=0.01)
