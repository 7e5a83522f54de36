import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import tinyhybrid as mx
from tinyhybrid.course import pictures, plot


def parts(figure, tag):
    content = re.search(r'base64,([^"]+)"', figure._repr_html_())[1]
    return ElementTree.fromstring(base64.b64decode(content)).findall(f".//{{*}}{tag}")


def words(figure):
    return ["".join(each.itertext()) for each in parts(figure, "text")]


def curves(figure):
    lines = [each.get("d") for each in parts(figure, "path") if each.get("class") == "curve"]
    return [np.array(re.findall(r"[ML](\S+) ([-\d.]+)", each), float) for each in lines]


def pixels(figure):
    content = parts(figure, "image")[0].get("href").partition(",")[2]
    return np.array(Image.open(io.BytesIO(base64.b64decode(content))).convert("RGBA"))[..., :3]


@pytest.mark.parametrize(("log", "values"), [("", [2, 6, 4]), ("y", [1, 10_000, 100])])
def test_a_point_lies_level_with_the_label_of_its_value(log, values):
    figure = plot(([0.5, 0.6, 0.7], mx.nd.array(values)), log=log)
    labels = [each for each in parts(figure, "text") if each.get("text-anchor") == "end"]
    levels = {float("".join(each.itertext())): float(each.get("y")) - 4 for each in labels}
    (curve,) = curves(figure)
    assert curve[:, 1] == pytest.approx([levels[each] for each in values], abs=0.11)
    assert curve[1, 0] == pytest.approx(curve[[0, 2], 0].mean(), abs=0.11)


def test_points_that_cannot_be_drawn_leave_a_gap_and_are_counted():
    figure = plot([1, np.nan, 0, np.inf, 5, 6], log="y")
    assert len(curves(figure)[0]) == 3
    assert any("3 points" in each for each in words(figure))


@pytest.mark.parametrize("values", [[0], [3, 3], [np.nan], [1e-300, 1e300], 7])
@pytest.mark.parametrize("log", ["", "y"])
def test_a_series_with_no_range_is_still_drawn(values, log):
    assert "nan" not in "".join(e.get("d", "") for e in parts(plot(values, log=log), "path"))


def test_bars_are_as_tall_as_their_values():
    figure = plot((["a", "b"], [3, 6]), style="bars")
    short, tall = (float(e.get("height")) for e in parts(figure, "rect") if e.get("fill"))
    assert tall == pytest.approx(2 * short, abs=0.2)
    assert {"a", "b", "3", "6"} <= set(words(figure))


def test_pictures_have_the_colours_that_they_promise():
    assert pixels(pictures([[0, 5]])).tolist() == [[[0, 0, 0], [255, 255, 255]]]
    assert pixels(pictures([[0, 5]], colours="ink")).tolist() == [[[255, 255, 255], [0, 0, 0]]]
    signed = pictures({"a": [[-1, 0]], "b": [[4, 0]]}, colours="signed")
    (below, zero), *_ = pixels(signed)
    assert below[2] > below[0] and zero.tolist() == [232, 232, 232]
    assert words(signed)[-3:] == ["-4", "0", "4"]
    photo = np.random.default_rng(0).integers(256, size=(4, 5, 3))
    assert (pixels(pictures(photo)) == photo).all()


def test_words_stay_text():
    evil = '"><script>&'
    chart = plot({evil: ([evil], [1])}, title=evil, x=evil, y=evil, marks={evil: 0})
    figure = chart + chart / pictures({evil: [[1]]}, title=evil, letters=[evil])
    assert "<script" not in figure._repr_html_() and not parts(figure, "script")
    assert [each.strip() for each in words(figure)].count(evil) == 16


@pytest.mark.parametrize(
    ("draw", "complaint"),
    [
        (lambda: plot(([1, 2], [1, 2, 3])), "one y for each x"),
        (lambda: plot(np.ones((3, 2))), "one y for each x"),
        (lambda: plot([]), "not 0"),
        (lambda: plot({"a": "text"}), "the series 'a' must be an array"),
        (lambda: plot([1], style="pie"), "style must be one of"),
        (lambda: plot([1], style=["line", "dots"]), "2 styles"),
        (lambda: plot([1], limits=(2, 1)), "a low and a higher"),
        (lambda: plot([1], limits=(0, 1), log="y"), "above 0"),
        (lambda: plot(np.zeros(100_001)), "100,000 can be drawn"),
        (lambda: pictures(np.ones((3, 4, 5))), r"not \(3, 4, 5\)"),
        (lambda: pictures(np.full((2, 2, 3), -1)), "from 0 to 255"),
        (lambda: pictures(np.eye(2), letters="abc"), "3 letters"),
        (lambda: pictures(np.eye(2), boxes=[1, 2]), "boxes must have"),
        (lambda: pictures({}), "1 to 200"),
    ],
)
def test_bad_input_is_explained(draw, complaint):
    with pytest.raises(mx.MXNetError, match=complaint):
        draw()
