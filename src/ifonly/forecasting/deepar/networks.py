"""The recurrent network: one half predicts the target, the other the controls.

Past controls reach the target's half only through their modelled effect, which is taken out of the
past target. So noise in these weights cannot pass for an effect.
"""

import math

import torch
from torch import Tensor, nn

from ifonly.forecasting.inputs.controls import Control

State = tuple[Tensor, Tensor] | None
_BELLS = 2  # Gaussians in the mixture of a continuous control
_SHARPNESS = 3  # so that a setting that never occurs becomes unlikely before training has to stop


class TargetNetwork(nn.Module):
    """Corrects the running averages' prediction, and says how strongly controls act just now."""

    def __init__(self, inputs: int, hidden: int = 32) -> None:
        super().__init__()
        self.memory = nn.LSTM(inputs, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 4)
        self.tail = nn.Parameter(torch.tensor(1.5))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    @property
    def freedom(self) -> Tensor:
        """Of Student's t."""
        return 2.2 + self.tail.exp()

    def forward(self, inputs: Tensor, state: State = None) -> tuple[Tensor, State]:
        """(batch, steps, inputs) to (batch, steps, 4).

        The four are a shift of the location, the log of the controls' gain, the log of a factor on
        the dispersion, and how that log rises with the controls' effect.
        """
        hidden, state = self.memory(inputs, state)
        return self.head(hidden), state


class ControlHead(nn.Module):
    """One control's distribution: it stays, takes a recurring level, or falls anywhere."""

    def __init__(self, inputs: int, control: Control) -> None:
        super().__init__()
        self.control, self.bells = control, 0 if control.discrete else _BELLS
        self.choices = 1 + len(control.levels) + self.bells
        self.layer = nn.Linear(inputs, self.choices + 3 * self.bells)
        levels = torch.tensor(control.standardise(control.levels), dtype=torch.float32)
        self.register_buffer("levels", levels, persistent=False)
        nn.init.zeros_(self.layer.weight)
        nn.init.zeros_(self.layer.bias)
        with torch.no_grad():
            self.layer.bias[0] = -1  # staying must earn its share where a level explains as much
            # Bells that start alike would stay alike.
            self.layer.bias[self.choices + 2 * self.bells :] = -torch.arange(self.bells)

    def forward(self, inputs: Tensor, previous: Tensor, usual: Tensor) -> "Mixture":
        logits, *bells = self.layer(inputs).split([self.choices, *[self.bells] * 3], -1)
        previous, usual = previous[..., None], usual[..., None]
        spots = torch.cat([previous, self.levels.expand(*previous.shape[:-1], -1)], -1)
        centres = usual + bells[0] + (0.5 + bells[1]) * (previous - usual)
        shares = (_SHARPNESS * logits).log_softmax(-1)
        return Mixture(shares, spots, centres, 0.02 + bells[2].clamp(max=3).exp())


class Mixture:
    """Exact values (the previous one first) and Gaussians, along the last axis."""

    def __init__(self, log_shares: Tensor, spots: Tensor, centres: Tensor, widths: Tensor) -> None:
        self.log_shares, self.spots, self.centres, self.widths = log_shares, spots, centres, widths

    def log_likelihood(self, dose: Tensor) -> Tensor:
        hits = (self.spots - dose[..., None]).abs() < 1e-5
        z = (dose[..., None] - self.centres) / self.widths
        bells = -(z**2) / 2 - self.widths.log() - math.log(2 * math.pi) / 2
        parts = torch.cat([-50.0 * ~hits, bells - 50.0 * hits.any(-1, keepdim=True)], -1)
        return (self.log_shares + parts).logsumexp(-1)

    def mean(self) -> Tensor:
        return (self.log_shares.exp() * torch.cat([self.spots, self.centres], -1)).sum(-1)

    def tails(self, dose: Tensor) -> Tensor:
        """The chances of a dose as low and as high as this one, on a new last axis."""
        gap = dose[..., None] - self.spots
        below = torch.special.ndtr((dose[..., None] - self.centres) / self.widths)
        sides = torch.cat([gap > -1e-5, below], -1), torch.cat([gap < 1e-5, 1 - below], -1)
        return torch.stack([(self.log_shares.exp() * side).sum(-1) for side in sides], -1)

    def draw(self, uniform: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
        """Which component was drawn, and its dose."""
        choice = (self.log_shares.exp().cumsum(-1)[..., :-1] < uniform[..., None]).sum(-1)
        doses = torch.cat([self.spots, self.centres + self.widths * normal[..., None]], -1)
        return choice, doses.gather(-1, choice[..., None])[..., 0]


class ControlNetwork(nn.Module):
    """How the controls were set. Each head also sees the controls that are named before its own."""

    def __init__(self, inputs: int, controls: list[Control], hidden: int = 16) -> None:
        super().__init__()
        self.count, width = len(controls), inputs + 3 * len(controls)
        self.memory = nn.LSTM(width, hidden, batch_first=True)
        self.heads = nn.ModuleList(
            ControlHead(hidden + width + j, control) for j, control in enumerate(controls)
        )

    def forward(self, inputs: Tensor, habits: Tensor, state: State = None) -> tuple[Tensor, State]:
        """What the heads read. `habits` is (batch, steps, 3 × controls).

        It holds each control's previous dose, then its usual dose, then how much it varies.
        """
        inputs = torch.cat([inputs, torch.asinh(habits)], -1)
        hidden, state = self.memory(inputs, state)
        return torch.cat([hidden / 2, inputs, habits], -1), state

    def mixture(self, j: int, context: Tensor, doses: Tensor) -> Mixture:
        """The distribution of control `j`, given this step's `doses` of the earlier ones."""
        inputs, habits = context[..., : -3 * self.count], context[..., -3 * self.count :]
        inputs = torch.cat([inputs, torch.asinh(doses[..., :j])], -1)
        return self.heads[j](inputs, habits[..., j], habits[..., self.count + j])

    def expected(self, context: Tensor) -> Tensor:
        """Each control's mean, from the past alone."""
        doses = context.new_zeros(*context.shape[:-1], self.count)
        for j in range(self.count):
            doses[..., j] = self.mixture(j, context, doses).mean()
        return doses

    def tails(self, context: Tensor, doses: Tensor) -> Tensor:
        """`Mixture.tails` of every control, as (..., controls, 2)."""
        parts = [self.mixture(j, context, doses).tails(doses[..., j]) for j in range(self.count)]
        return torch.stack(parts, -2)
