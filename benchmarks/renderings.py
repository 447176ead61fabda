"""The lines that other programs show of a document: LibreOffice, Chromium and Poppler."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from lxml import etree


def rendering(path: Path, saved: Path) -> list[str]:
    """Kept in the folder `saved`, as it takes seconds."""
    file = saved / f"{path.name}.txt"
    if not file.exists():
        with TemporaryDirectory() as folder:
            file.write_text(_rendered(path.resolve(), Path(folder)), "utf-8")
    return file.read_text("utf-8").splitlines()


def _rendered(path: Path, folder: Path) -> str:
    match path.suffix:
        case ".pdf":
            command = ["pdftotext", "-cropbox", str(path), "-"]
            return subprocess.run(command, capture_output=True, text=True).stdout
        case ".html":
            return _in_a_browser([path])
        case ".epub":
            ZipFile(path).extractall(folder)
            package = next(folder.rglob("*.opf"))
            root = etree.parse(package)
            files = {item.get("id"): item.get("href") for item in root.iter("{*}item")}
            spine = (files[one.get("idref")] for one in root.iter("{*}itemref"))
            return _in_a_browser([package.parent / name for name in spine])
    # A printed sheet cuts a cell's text at its column's edge.
    kind = "html" if path.suffix in (".xlsx", ".ods") else "pdf"
    command = ["soffice", "--headless", "--convert-to", kind, "--outdir", str(folder), str(path)]
    subprocess.run(command, capture_output=True, timeout=120)
    made = folder / f"{path.stem}.{kind}"
    if kind == "html" and made.exists():
        return _in_a_browser([made], "body > table")
    return _rendered(made, folder) if made.exists() else ""


def _in_a_browser(pages: list[Path], selector: str = "body") -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_context(java_script_enabled=False, offline=True).new_page()
        page.route("http*://**", lambda route: route.abort())
        texts = []
        for path in filter(os.path.exists, pages):
            page.goto(path.as_uri())
            texts += page.locator(selector).all_inner_texts()
        return "\n".join(texts)
