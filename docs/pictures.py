"""Remakes docs/report.png and docs/planner.png from the demo. It needs Chromium.

python docs/pictures.py [DEMO_FOLDER]
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

MMM = Path(sys.executable).with_name("mmm")


def photograph(page, address, hidden, name):
    page.goto(address)
    page.add_style_tag(content=f"{hidden} {{ display: none }} body {{ padding-bottom: 8px }}")
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(Path(__file__).with_name(name), optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        report = folder / "out" / "latest" / "report.html"
        if not report.exists():
            subprocess.run([MMM, "demo", folder], check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 600}, device_scale_factor=1.25)
        photograph(page, report.resolve().as_uri(), "section:not(#forecast)", "report.png")
        with subprocess.Popen(
            [MMM, "planner", folder, "--port", "0"], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                address = server.stdout.readline().split()[-1]
                photograph(
                    page, f"{address}/plan?budget=-15%25&lock:tv=on&optimised=on", "#detail", "planner.png"
                )
            finally:
                server.terminate()
