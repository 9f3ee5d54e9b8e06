"""Remakes docs/report.png from the demo's report. It needs Chromium.

python docs/report_picture.py [DEMO_FOLDER]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

# The first screen, and under it the chart of ROAS.
ONLY = """
nav, section:not(#returns), #returns > :not(h2, figure), figcaption { display: none }
body { padding-bottom: 0 }
section { margin-top: 20px }
"""


def photograph(report, picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 600}, device_scale_factor=1.5)
        page.goto(report.resolve().as_uri())
        page.add_style_tag(content=ONLY)
        page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        report = folder / "out" / "latest" / "report.html"
        if not report.exists():
            subprocess.run([Path(sys.executable).with_name("mmm"), "demo", folder], check=True)
        photograph(report, Path(__file__).with_name("report.png"))
