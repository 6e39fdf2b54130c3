import base64
import re
from xml.etree import ElementTree

import pytest

from bfkit import rasp
from bfkit.rasp import _pictures as svg
from bfkit.rasp import diagrams, indices, key, query, tokens
from bfkit.rasp.editor import MazeEditor
from tests.rasp.oracles import FOUR, SMALL


def images(markup):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)" alt="[^"]+">', markup)
    return [ElementTree.fromstring(base64.b64decode(data)) for data in found]


def texts(image):
    return [text.text for text in image.findall(".//{*}text")]


def test_a_picture_shows_layers_names_and_values():
    (image,) = images(rasp.minimum().input([53, 27, 41])._repr_html_())
    shown = texts(image)
    assert {"layer 1", "layer 2", "rank", "minimum"} <= set(shown)
    assert shown[:4] == ["input", "53", "27", "41"] and shown[-4:] == ["output", "27", "27", "27"]
    assert image.get("role") == "img" and "The output is 27 27 27" in image.get("aria-label")


def test_the_filled_cells_are_the_selected_ones():
    (image,) = images((key(indices) > query(indices)).input("abc")._repr_html_())
    (path,) = image.findall(f".//{{*}}path[@fill='{svg.SELECTED}']")
    first, second = (map(int, run) for run in re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d")))
    (x0, y0, two), (x1, y1, one) = first, second
    assert (two, x1 - x0, y1 - y0) == (2 * one, one, one)


@pytest.mark.parametrize("repeat", [1, 9])
def test_tokens_and_names_stay_text(repeat):
    example = ["<b>", "&", '"', "\x00", "\ud800", "]]>"] * repeat
    picture = rasp.shift(0).name('<script>"').input(example)
    markup = picture._repr_html_()
    assert "<script" not in markup and "<b>" not in markup
    assert {"<b>", "&", '"', "\\x00", "]]>"} <= set(texts(images(markup)[0]))
    assert '<script>"' in texts(images(markup)[-1])
    assert ElementTree.tostring(images(markup)[0]) == ElementTree.tostring(
        ElementTree.fromstring(picture._repr_svg_())
    )


def test_the_learner_folds_and_is_small_and_repeatable():
    markup = rasp.QLearner(FOUR)._repr_html_()
    assert markup.count("<details>") == 4 and "<details open" not in markup
    assert "place" in texts(images(markup)[1])
    assert len(markup) < 200_000
    assert markup == rasp.QLearner(FOUR)._repr_html_()


def test_a_bare_program_is_drawn_on_the_example():
    assert texts(images(tokens._repr_html_())[0])[1:6] == list("hello")
    complaint = " ".join(texts(*images((tokens - 1)._repr_html_())))
    assert "cannot compute `tokens - 1`: at position 0 it gets 'h' and 1" in complaint
    assert ".input(...)" in complaint
    assert images(rasp.minimum().input("")._repr_html_())
    rasp.set_example([7])
    try:
        assert texts(ElementTree.fromstring((tokens - 1)._repr_svg_()))[-1] == "6"
    finally:
        rasp.set_example("hello")


def test_the_diagrams():
    assert {"attention", "MLP"} <= set(texts(*images(diagrams.transformer_block()._repr_html_())))
    assert "7" in texts(*images(diagrams.key_query_value()._repr_html_()))


def test_clicks_edit_the_maze_and_keep_its_start_and_goal():
    editor, seen = MazeEditor(SMALL), []
    editor.observe(lambda change: seen.append(change.new), "value")
    for tool, cell in (("#", 4), ("#", 0), ("#", 3), ("S", 0), ("G", 0), ("G", 1)):
        editor.tool.value = tool
        editor.cells[cell].click()
    assert seen == [["...", "S.G"], ["#..", "S.G"], ["S..", "..G"], ["SG.", "..."]]
    assert [button.description for button in editor.cells] == list("SG....")
    assert all("bfkit-maze-cell" in button._dom_classes for button in editor.cells)
