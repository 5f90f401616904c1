"""Steps a second on the page of `respvirus serve`, on day 3 and day 300, as Chromium paints them.

python benchmarks/page.py [SCENARIO] [--size N]
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

STEPS = 28

# A day counts only if a frame is painted with it.
WATCH = """async ([first, last, stepping]) => {
    const day = () => +document.querySelector(".today").textContent.match(/Day (\\d+)/)[1];
    const step = [...document.querySelectorAll("button")].find(b => b.textContent.trim() == "Step");
    const painted = new Map();
    while (true) {
        await new Promise(requestAnimationFrame);
        const today = day();
        if (today >= first && !painted.has(today)) {
            painted.set(today, performance.now());
            if (today >= last) break;
            if (stepping) step.click();
        }
    }
    const times = [...painted.values()];
    return 1000 * (times.length - 1) / (times.at(-1) - times[0]);
}"""


def step(tab: Page, first: int, last: int) -> float:
    """Press Step as soon as each day is painted."""
    return tab.evaluate(WATCH, [first, last, True])


def main() -> None:
    command = [Path(sys.executable).with_name("respvirus"), "serve", "--port", "0", *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(viewport={"width": 1500, "height": 950})
            tab.set_default_timeout(120_000)
            tab.goto(address)
            tab.get_by_text("Day 0 of").wait_for()
            today = 0
            for day in 3, 300:
                step(tab, today, day)
                stepping = step(tab, day, day + STEPS)
                tab.get_by_role("button", name="▶").click()
                playing = tab.evaluate(WATCH, [day + STEPS + 1, day + 2 * STEPS + 1, False])
                tab.get_by_role("button", name="❚❚").click()
                tab.wait_for_timeout(1500)
                today = int(re.search(r"Day (\d+)", tab.locator(".today").inner_text())[1])
                print(f"from day {day}: {stepping:.1f} steps a second by Step, then {playing:.1f} by Play")
            before = tab.locator(".today").text_content()
            seed = tab.get_by_role("textbox", name="Seed")
            seed.fill("12345")
            start = time.perf_counter()
            seed.press("Enter")
            tab.wait_for_function("old => document.querySelector('.today').textContent != old", arg=before)
            print(f"a change of a control on day {today}: {time.perf_counter() - start:.1f} s")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
