import numpy as np
import pandas as pd
import pytest

from ifonly import read_table

NOISE = np.random.default_rng(0).normal(size=300)


@pytest.fixture
def read(tmp_path):
    def read(missing=None, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
        return read_table(tmp_path / "log.csv", missing=missing)

    return read


@pytest.mark.parametrize(
    ("readings", "codes"),
    [
        (20 + 5 * NOISE, [-200] * 30),
        (20 + 5 * NOISE, [-200]),
        (np.exp(5 + NOISE), [-200] * 3),
        (20 + 5 * NOISE, [-7999]),
        (20 + 5 * NOISE, [6999, -6999]),
        (np.linspace(0, 360, 300), [999, 999]),
        (20 + 5 * NOISE, [-999.25, -9999, 32767]),
        (20 + 5 * NOISE, [999.9, 999.9]),
        (20 + 5 * NOISE, [np.inf, 3.4e38]),
        (500 + NOISE, [-1, -1]),
        (NOISE > 0, [-999]),
        (1000 * NOISE, [-999] * 9),
        ([], [-9999] * 5),
    ],
)
def test_codes_become_missing_and_are_reported(read, readings, codes):
    table = read(x=np.r_[codes, readings])
    np.testing.assert_array_equal(table.x, np.r_[np.full(len(codes), np.nan), readings])
    assert "--missing none" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    "readings",
    [
        np.r_[(150 * NOISE).round(), -200, -200, 0],
        (150 * NOISE).clip(-200, None),
        np.r_[1500 + NOISE, [0] * 50],
        np.resize([-200, -100, 0, 100, 200], 300),
        np.resize([-200, 0], 300),
        np.resize([499, 599, 799, 999], 300),
        np.resize([-1, 1], 300),
        np.resize([-1, 0, 1, 2], 300),
        np.r_[NOISE, -312.7],
        np.r_[np.exp(3 + NOISE).round(), 999],
    ],
)
def test_real_readings_are_kept(read, readings):
    table = read(x=readings)
    np.testing.assert_array_equal(table.x, readings)
    assert table.attrs["notes"] == []


def test_a_code_in_one_column_is_known_in_the_others_but_spares_a_true_reading(read):
    spread = np.r_[-200, (150 * NOISE[1:]).round()]
    table = read(a=np.r_[-200, -200, NOISE[2:]], dead=[-200] * 300, spread=spread)
    assert table.isna().sum().tolist() == [2, 300, 0]


def test_ids_are_no_codes(read):
    assert read(store=[1, 2, 3, 9999, 9999], x=range(5)).store.max() == 9999


def test_the_user_has_the_last_word(read):
    x = np.r_[-200, -200, 0, 20 + NOISE]
    np.testing.assert_array_equal(read(missing=[], x=x).x, x)
    table = read(missing=["0"], x=x)
    np.testing.assert_array_equal(table.x[:3], [-200, -200, np.nan])
    assert "look like codes: -200" in table.attrs["notes"][1]


@pytest.mark.parametrize(
    "columns",
    [
        {"x": np.r_[[-100] * 150, np.linspace(0, 100, 150)]},
        {"x": np.r_[[-200] * 150, np.linspace(0, 100, 150)]},
        {"power": np.r_[[-200] * 30, 20 + NOISE[30:]]},
        {f"p{n}": np.r_[[-100] * 150, np.linspace(0, 30 * n, 150)] for n in (2, 3)},
        {"x": np.r_[[999] * 5, np.linspace(499, 649, 295).round()]},
        {"x": np.r_[[999] * 5, np.resize([199, 229, 249], 295)]},
        {"price": np.r_[[999] * 5, 100 + 5 * NOISE[5:]], "x": np.r_[[999] * 5, 900 + NOISE[5:]]},
    ],
)
def test_a_value_that_only_stands_apart_is_kept(read, columns):
    assert not read(**columns).isna().any(axis=None)


def test_one_value_across_unrelated_columns_is_a_code(read):
    table = read(temp=np.r_[-100, -100, 20 + NOISE], rpm=np.r_[-100, 1500 + 9 * NOISE, -100])
    assert table.isna().sum().tolist() == [2, 2]
