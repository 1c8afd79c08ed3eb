from matplotlib.figure import Figure

from ifonly.report.theme import panels


def test_panels_divide_axes_that_were_placed_by_hand():
    place = Figure().add_axes((0.5, 0.1, 0.4, 0.8))
    with panels(2, ax=place, sharex=True) as (_, axes):
        assert len(axes) == 2
        assert all(place.get_position().padded(1e-9).contains(*p.get_position().p0) for p in axes)
