"""The expected figures are those that the data's publishers give."""

from pathlib import Path

import numpy as np
import pytest

from tinyhybrid import datasets


def test_penguins_are_those_with_measurements():
    table, species = datasets.penguins()
    assert table.dtype == np.float32
    assert np.bincount(species).tolist() == [151, 68, 123]
    np.testing.assert_allclose(table.mean(0), [43.92, 17.15, 200.92, 4201.75], atol=0.01)


def test_digits_are_scaled_images():
    images, labels = datasets.digits()
    assert (images.shape, images.dtype) == ((1797, 1, 8, 8), np.float32)
    assert (16 * images[0, 0, 0]).tolist() == [0, 0, 5, 13, 9, 1, 0, 0]
    assert labels[:10].tolist() == list(range(10))


def test_sunspots_peak_in_1957():
    years, counts = datasets.sunspots()
    assert years.tolist() == list(range(1700, 2009))
    assert years[counts.argmax()] == 1957


def test_photos_have_a_channel_axis():
    assert datasets.photo("cat").shape == (300, 451, 3)
    assert datasets.photo("camera").shape == (512, 512, 1)
    with pytest.raises(ValueError, match="'cat' or 'camera'"):
        datasets.photo("dog")


def test_the_constitution_is_whole():
    text = datasets.constitution()
    assert "We the People" in text and "Amendment XXVII" in text


def test_every_data_file_has_its_credit():
    folder = Path(datasets.__file__).parent
    credits = (folder / "CREDITS.md").read_text()
    files = [path for path in folder.iterdir() if path.suffix in (".csv", ".gz", ".png", ".txt")]
    assert [p.name for p in files if p.name not in credits and "fashion" not in p.name] == []
