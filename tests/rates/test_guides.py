"""What a figure draws beside its curves: the guides, and the shade of the fit's window."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastlmdp as fl
from fastlmdp.commands import folders
from fastlmdp.figures.guides import place_guide
from fastlmdp.rates.question import Question
from fastlmdp.rates.sources import load


@pytest.mark.parametrize("text", [0.02, 0.1])
def test_a_guide_keeps_room_for_its_name_and_no_more(text):
    x = np.linspace(0, 10, 11)
    curve, window = (x, 0.5 * x, 0.5 * x), np.array([5.0, 10.0])
    first = place_guide(0.0, window, curve, [curve], text)
    # Every line keeps a clearance anyway, which counts towards that room.
    height, clearance = 5, 0.045
    assert (first[2] - first[1]) / 2 + clearance * height == pytest.approx(
        [max(text, clearance) * height] * 2
    )


def test_the_shade_covers_the_fits_window_and_has_no_outline(tmp_path, monkeypatch):
    source, saved = tmp_path / "mine.csv", []
    source.write_text("\n".join(["episode,regret", *(f"{10**j},{2**j}" for j in range(8))]))
    save = Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda self, *to, **how: saved.append(self) or save(self, *to, **how)
    )
    folders.plot(load(source), Question(), source, None, None)
    (shade,), (fit,) = saved[0].axes[0].patches, fl.fit_rates(source).to_pylist()
    assert [shade.get_x(), shade.get_x() + shade.get_width()] == pytest.approx(fit["window"])
    assert shade.get_linewidth() == 0
