"""Lessons as HTML and PDF that need no network, from their stored outputs."""

import base64
import html
import mimetypes
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import jinja2
import latex2mathml.converter
import mistune
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from bfkit._course import copying
from bfkit._course.course import Course, Lesson
from bfkit._support import files
from bfkit.errors import InputError
from bfkit.lesson.notebook_files import tags
from bfkit.lesson.outputs import Output, to_html

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_WIDTH = re.compile(r'<(?:img|svg)\b[^>]*?\swidth="(\d+)')
# As in Jupyter, `$$` may stand anywhere, and `$…$` may run over a line's end.
_MATHS = r"\$\$(?P<display_tex>[\s\S]+?)\$\$|\$(?!\s)(?P<inline_tex>[^$]+?)(?<!\s)\$(?!\d)"

_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
_templates.globals["colours"] = lambda name: HtmlFormatter(style=name).get_token_style_defs(".code")
PAGES: Any = _templates.get_template("pages.html").module

_SIGNATURE = b'<meta name="generator" content="bfkit">'
_BROWSERS = ["google-chrome", "chromium", "chromium-browser", "chrome", "microsoft-edge", "msedge"]
_MAC_APPS = ["Google Chrome", "Microsoft Edge", "Chromium"]
_BROWSERS += [f"/Applications/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS]
_BROWSERS += [r"C:\Program Files\Google\Chrome\Application\chrome.exe"]
_BROWSERS += [r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe"]
_PRINTING = ["--headless", "--disable-gpu", "--no-first-run", "--disable-sync", "--disable-quic"]
_PRINTING += ["--disable-background-networking", "--disable-component-update"]
_PRINTING += ["--no-pdf-header-footer", "--generate-pdf-document-outline"]


def _python(source: str) -> str:
    return highlight(source, PythonLexer(), HtmlFormatter(cssclass="code"))


def _parse_maths(_parser: object, match: re.Match[str], state: mistune.InlineState) -> int:
    tex = (match["display_tex"] or match["inline_tex"]).replace("{aligned}", "{align*}")
    tex = re.sub(r"\\[bB]igg?[lr]?\b", "", tex)  # outside a row, a large bracket sinks
    tex = re.sub(r"\\(log|exp|min|max)(?= [^(])", r"\\\1\\,", tex)  # the converter sets no space
    layout = "block" if match["display_tex"] else "inline"
    try:
        raw = latex2mathml.converter.convert(tex, display=layout)
    except Exception:  # it has one exception class for each kind of slip
        raw = f"<code>{html.escape(tex)}</code>"
    state.append_token({"type": "inline_html", "raw": raw})
    return match.end()


class _Prose(mistune.HTMLRenderer):
    def __init__(self, links: Mapping[str, str], pictures: Mapping[str, Any]) -> None:
        super().__init__(escape=False)
        self._links, self._pictures = links, pictures

    def link(self, text: str, url: str, title: str | None = None) -> str:
        url = self._links.get(unquote(url).partition("#")[0].removeprefix("./"), url)
        travels = url in self._links.values() or re.match(r"https?:|mailto:|#", url)
        return super().link(text, url, title) if travels else text

    def image(self, text: str, url: str, title: str | None = None) -> str:
        picture = self._pictures.get(unquote(url).removeprefix("./").removeprefix("attachment:"))
        if isinstance(picture, Path):
            encoded = base64.b64encode(picture.read_bytes()).decode()
            picture = {mimetypes.guess_type(picture)[0] or "": encoded}
        if picture:
            alt = html.unescape(mistune.util.striptags(text))
            return to_html(Output(picture, dict.fromkeys(picture, {"alt": alt})))
        return super().image(text, url, title) if url.startswith("data:") else f"[image: {text}]"

    def block_code(self, code: str, info: str | None = None) -> str:
        return _python(code) if info == "python" else super().block_code(code, info)


def markdown(source: str, links: Mapping[str, str], pictures: Mapping[str, Any]) -> str:
    """`links` says where a link to each notebook leads instead, and `pictures` where files are."""
    render = mistune.create_markdown(renderer=_Prose(links, pictures), plugins=["table"])
    render.inline.register("maths", _MATHS, _parse_maths, before="link")
    # A line of an equation that starts with `-` or `=` would otherwise end the paragraph.
    source = re.sub(r"^\$\$.+?\$\$", lambda m: m[0].replace("\n", " "), source, flags=re.M | re.S)
    return re.sub(r"(?s)<table>.*?</table>", r'<div class="wide">\g<0></div>', str(render(source)))


def _output(output: NotebookNode) -> str:
    text = f"{output.ename}: {output.evalue}" if "ename" in output else output.get("text", "")
    data = output.get("data") or {"text/plain": _COLOUR_CODES.sub("", text)}
    if any("widget-view" in kind for kind in data) and "text/html" not in data:
        return ""
    if "text/markdown" in data:
        return markdown(data["text/markdown"], {}, {})
    markup = to_html(Output(data, output.get("metadata", {})))
    # Text and tables take the page's colours. A picture has its own, chosen for white.
    is_picture = re.search(r"<(img|svg)\b|<[^>]*\b(color|background):", markup)
    widths = _WIDTH.findall(markup + data.get("image/svg+xml", ""))
    width = f' style="--drawn:{max(map(int, widths))}px"' if widths else ""
    return f'<div class="output wide{" picture" if is_picture else ""}"{width}>{markup}</div>'


def body_of(notebook: NotebookNode, links: Mapping[str, str], pictures: Mapping[str, Path]) -> str:
    """The cells, but not the code of claims."""
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(markdown(cell.source, links, {**pictures, **cell.get("attachments", {})}))
        elif cell.cell_type == "code" and cell.source.strip():
            parts.append("" if "claims" in tags(cell) else _python(cell.source))
            parts += map(_output, cell.outputs)
    return "\n".join(parts)


def find_browser() -> str:
    named = os.environ.get("BFKIT_BROWSER")
    for found in filter(None, map(shutil.which, [named] if named else _BROWSERS)):
        return found
    advice = "install one, or set BFKIT_BROWSER to its path"
    raise InputError(f"PDFs need Chromium, Chrome or Edge; {named or 'each'} is missing: {advice}")


def _print_to_pdf(browser: str, page: Path) -> None:
    with tempfile.TemporaryDirectory(dir=page.parent, ignore_cleanup_errors=True) as scratch:
        pdf = Path(scratch).resolve() / "page.pdf"
        command = [browser, *_PRINTING, f"--user-data-dir={pdf.parent}", f"--print-to-pdf={pdf}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses root
            command.append("--no-sandbox")
        try:
            subprocess.run([*command, page.resolve().as_uri()], capture_output=True, timeout=180)
            pdf.replace(page.with_suffix(".pdf"))
        except (subprocess.TimeoutExpired, FileNotFoundError):
            raise OSError(f"{browser} could not print {page.name}") from None


def _copy_for_students(course: Course, lessons: list[Lesson], is_whole: bool, out: Path) -> None:
    for page in out.glob("*.html"):
        if b"BEGIN SOLUTION" in page.read_bytes():
            raise InputError(f"{page} shows solutions; give the student version its own folder")
    contents = (copying.student_course if is_whole else copying.student_files)(course, lessons)
    for name in copying.edited_in(out, contents):  # an edit here may well be an answer, tried out
        raise InputError(f"{out / name} has edits that would be lost; choose another --out")
    copying.update(out, contents, course, student=True)


def _is_ours(page: Path) -> bool:
    return page.is_file() and _SIGNATURE in page.read_bytes()


def write_handouts(
    paths: list[Path], out: Path, course: Course, *, student: bool = False, pdf: bool = False
) -> Path:
    """Write a page for each notebook and `index.html` with them all, whose path is returned."""
    browser = find_browser() if pdf else None
    lessons = [Lesson(path, course.hide_answers) for path in paths]
    for lesson in lessons:
        if lesson.notebook.metadata.get("papermill", {}).get("exception"):
            raise InputError(f"{lesson.path} stopped with an error; run it again first")
        if lesson.path.stem == "index":
            raise InputError(f"rename {lesson.path}: index.html is the whole course")
    for stem in ["index", *(path.stem for path in paths)]:
        for file in (out / f"{stem}.{ending}" for ending in ["html", "pdf"][: 1 + pdf]):
            if file.exists() and not _is_ours(file.with_suffix(".html")):
                raise InputError(f"{file} would be lost; move it away, or choose another --out")
    if student:
        _copy_for_students(course, lessons, paths == course.paths, out)

    links, pages = {path.name: quote(f"{path.stem}.html") for path in paths}, []
    for lesson in lessons:
        shown = lesson.handout if student else lesson.notebook
        beside = course.companions(shown).items()
        pictures = {f"../{name}".removeprefix("../notebooks/"): file for name, file in beside}
        body = body_of(shown, links, pictures)
        pages.append({"title": lesson.title, "link": links[lesson.path.name], "body": body})
    documents = {path.stem: PAGES.lesson(pages, place) for place, path in enumerate(paths)}
    documents["index"] = str(PAGES.whole_course(course.title, pages)).replace('"index.html#', '"#')
    for place, link in enumerate(links.values()):
        documents["index"] = documents["index"].replace(f'href="{link}"', f'href="#lesson-{place}"')
    for stem, text in documents.items():
        files.write_text(out / f"{stem}.html", text)
        if browser:
            _print_to_pdf(browser, out / f"{stem}.html")
    for page in out.glob("*.html") if paths == course.paths else ():  # those of dropped lessons go
        if page.stem not in documents and _is_ours(page):
            page.unlink()
            page.with_suffix(".pdf").unlink(missing_ok=True)
    return (out / "index.html").resolve()
