import copy

import pytest
import torch
from torch import nn

from cellfed_client.learning.linear import speed_up_linear_layers


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    ("shape", "outputs"), [((7, 5), 3), ((1, 5), 1), ((9, 1), 4), ((2, 3, 5), 3), ((0, 5), 2)]
)
@pytest.mark.parametrize("loss", [torch.sum, lambda values: values.mT.square().mean(0).sum()])
def test_a_sped_up_layer_is_the_same_function(shape, outputs, bias, loss):
    torch.manual_seed(0)
    plain = nn.Sequential(
        nn.Linear(shape[-1], outputs, bias), nn.ReLU(inplace=True), nn.Linear(outputs, outputs)
    )
    fast, inputs = copy.deepcopy(plain), torch.randn(*shape[:-1], 2 * shape[-1])[..., ::2].requires_grad_()
    speed_up_linear_layers(fast)
    assert list(fast.state_dict()) == list(plain.state_dict())
    ours, theirs = (
        (model(inputs), *torch.autograd.grad(loss(model(inputs)), [inputs, *model.parameters()]))
        for model in (fast, plain)
    )
    torch.testing.assert_close(ours, theirs)


def test_a_gradient_can_be_differentiated_again():
    torch.manual_seed(0)
    plain, inputs = (
        nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)),
        torch.randn(5, 3).requires_grad_(),
    )
    fast = copy.deepcopy(plain)
    speed_up_linear_layers(fast)

    def second(model):
        (slope,) = torch.autograd.grad(model(inputs).sum(), inputs, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), [model[0].weight, model[2].weight])

    torch.testing.assert_close(second(fast), second(plain))
