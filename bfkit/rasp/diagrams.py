"""The two teaching diagrams."""

from bfkit.rasp import _pictures as svg
from bfkit.rasp._pictures import GREY, Drawing, Picture


def transformer_block() -> Picture:
    """The residual stream, with attention and an MLP each reading it and adding to it."""
    drawing, stream = Drawing(), 60
    drawing.box(0, stream - 22, (110, 44), svg.PLAIN)
    drawing.text(55, stream - 8, "tokens and", "middle")
    drawing.text(55, stream + 8, "positions", "middle")
    drawing.box(670, stream - 22, (90, 44), svg.OUTPUT, "output")
    drawing.path("M135 22H645V225H135z", stroke=svg.RULE)
    drawing.reach(645, 225)
    drawing.text(390, 10, "one block, repeated with other weights", "middle", GREY)
    drawing.text(268, stream - 13, "residual stream", "middle", GREY)
    for start, end in ((110, 365), (385, 610), (630, 670)):
        drawing.arrow((start, stream), (end, stream))
    halves = [
        (160, svg.QUERY, "attention", "moves values between", "positions", "RASP: an aggregate"),
        (405, svg.VALUE, "MLP", "computes at each", "position alone", "RASP: a map"),
    ]
    for x, fill, name, *lines in halves:
        drawing.box(x + 25, 100, (165, 40), fill, name)
        drawing.arrow((x, stream), (x, 120), (x + 25, 120))
        drawing.arrow((x + 190, 120), (x + 215, 120), (x + 215, stream + 10))
        drawing.box(x + 205, stream - 10, (20, 20), "white", "+")
        for y, line, colour in zip((158, 174, 204), lines, (GREY, GREY, svg.INK)):
            drawing.text(x + 108, y, line, "middle", colour)
    alt = (
        "A transformer block. Tokens and positions enter a residual stream. Attention reads the "
        "stream and adds to it, then an MLP does the same, and the stream becomes the output."
    )
    return Picture(drawing, alt, "<diagram of a transformer block>")


def key_query_value() -> Picture:
    """One query matched against four keys, and the selected values summed."""
    drawing, left, cell = Drawing(), 200, 44
    keys, values, sought = "abca", (3, 5, 2, 4), "a"
    right = left + cell * len(keys)
    for j, (key, value) in enumerate(zip(keys, values)):
        x = left + j * cell
        drawing.box(x, 0, (cell, 32), svg.KEY, key)
        drawing.box(x, 60, (cell, 32), svg.SELECTED if key == sought else "white")
        drawing.box(x, 120, (cell, 32), svg.VALUE, str(value))
        answer, colour = ("yes", "white") if key == sought else ("no", GREY)
        drawing.text(x + cell / 2, 76, answer, "middle", colour)
        drawing.arrow((x + cell / 2, 32), (x + cell / 2, 60))
        if key == sought:
            drawing.arrow((x + cell / 2, 120), (x + cell / 2, 92))
    total = sum(value for key, value in zip(keys, values) if key == sought)
    drawing.box(left - 80, 60, (cell, 32), svg.QUERY, sought)
    drawing.box(right + 36, 60, (cell, 32), svg.OUTPUT, str(total))
    drawing.arrow((left - 36, 76), (left, 76))
    drawing.arrow((right, 76), (right + 36, 76))
    for y, line in zip((60, 76, 92), ("query: what", "this position", "looks for")):
        drawing.text(left - 90, y, line, "end")
    drawing.text(right + 12, 16, "keys: what each position offers to match")
    drawing.text(right + 92, 76, "the sum of the selected values")
    drawing.text(right + 12, 136, "values: what each hands over if selected")
    alt = (
        "The query a matches the first and last of the keys a b c a, whose values 3 and 4 sum to 7."
    )
    return Picture(drawing, alt, "<diagram of key, query and value>")
