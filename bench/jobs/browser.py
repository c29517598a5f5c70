"""The dashboard in Chromium. Each time runs from an action until its result is painted."""

import os
import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from serving import Client, serve
from timing import Bench, Sample, report, report_latency, run
from workloads.tables import Tables

from .api import million_files, ten_million_rows
from .cli import table_run

ROWS = '[role="grid"] [role="rowgroup"] [role="row"]'
ROUNDS = 60
# A person looks at a screen for longer than this before the next click.
THINK_MS = 200
# Counts the API's replies that have not been read yet.
COUNT_REQUESTS = """
window.unanswered = 0;
const send = window.fetch;
window.fetch = async (request) => {
    if (!request.url?.includes("/api/")) return send(request);
    unanswered++;
    const response = await send(request).catch((error) => { unanswered--; throw error; });
    const read = response.arrayBuffer.bind(response);
    response.arrayBuffer = () => read().finally(() => unanswered--);
    return response;
};
"""
# Resolves with the seconds from `started` until the first frame that shows `selector`, and waits
# for nothing, is on the screen. A dot that is added to that frame tells when it got there.
PAINTED = """
const painted = (selector, started) => new Promise((resolve) => {
    const dot = document.createElement("span");
    dot.append(".");
    dot.setAttribute("elementtiming", "dot");
    dot.style.cssText = "position: fixed; left: 0; bottom: 0";
    new PerformanceObserver((entries, observer) => {
        observer.disconnect();
        dot.remove();
        resolve((entries.getEntries()[0].renderTime - started) / 1000);
    }).observe({ type: "element" });
    // A resize is reported after a frame's scripts, so the check sees what that frame will show.
    const look = () => requestAnimationFrame(() => {
        const late = new ResizeObserver(() => {
            late.disconnect();
            const busy = unanswered || document.querySelector('[aria-busy="true"]');
            if (busy || !document.querySelector(selector)) return look();
            document.documentElement.append(dot);
        });
        late.observe(document.documentElement);
    });
    look();
});
"""
ACTIONS = {
    "load": "started = 0",
    "click": "document.querySelector(argument).click()",
    "go": """const link = Object.assign(document.createElement("a"), { href: argument });
        document.body.append(link); link.click(); link.remove()""",
    "scroll": """const table = document.querySelector('[role="grid"]');
        table.scrollTo(0, argument * table.scrollHeight);
        table.dispatchEvent(new Event('scroll'))""",
}
WATCH_FOR_FREEZES = """
window.longestTask = 0;
new PerformanceObserver((tasks) => {
    for (const task of tasks.getEntries()) longestTask = Math.max(longestTask, task.duration);
}).observe({ entryTypes: ["longtask"] });
"""


def seconds(page: Page, action: str, argument: str | float = "", shown: str = ROWS) -> float:
    script = f"""([argument, shown]) => {{
        {PAINTED}; let started = performance.now(); {ACTIONS[action]};
        return painted(shown, started);
    }}"""
    taken = float(page.evaluate(script, [argument, shown]))
    page.wait_for_timeout(THINK_MS)
    return taken


@contextmanager
def chromium() -> Iterator[Callable[[], Page]]:
    """Gives a function that opens a page with an empty cache."""
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program)
        yield partial(browser.new_page, viewport={"width": 1366, "height": 768})


def first_load(bench: Bench, page: Page, dump: Path) -> tuple[float, int]:
    """The seconds from starting the server to a table on screen, and the bytes transferred."""
    bench.forget()
    with serve(bench, dump) as server, page:
        page.goto(f"http://127.0.0.1:{server.port}/runs/{dump.name}/r0-i0")
        page.wait_for_selector(ROWS)
        sizes = "performance.getEntries().reduce((sum, e) => sum + (e.transferSize ?? 0), 0)"
        return server.age_s, page.evaluate(sizes)


def long_table(bench: Bench, page: Page) -> None:
    dump, rng = table_run(bench, Tables(1, 1, int(1e6 * bench.scale))), random.Random(7)
    run(bench.dumpscope("index", dump))
    with serve(bench, dump) as server:
        page.add_init_script(COUNT_REQUESTS)
        page.goto(f"http://127.0.0.1:{server.port}/runs/{dump.name}/r0-i0")
        report("A table of a million rows: open", "Chromium", Sample(seconds(page, "load")))
        page.evaluate(WATCH_FOR_FREEZES)
        headers = [f'[role="columnheader"]:nth-child({column}) button' for column in range(2, 12)]
        for action, times in {
            "scroll": [seconds(page, "scroll", rng.random()) for _ in range(40)],
            "sort": [seconds(page, "click", header) for header in headers * 2],
        }.items():
            report_latency(f"A table of a million rows: {action}", "Chromium", times)
        freeze = Sample(page.evaluate("longestTask") / 1000)
        report("A table of a million rows: longest freeze", "Chromium", freeze, "0 is under 50 ms")


def clicks(bench: Bench, page: Page) -> None:
    (dump, tables), rng = ten_million_rows(bench), random.Random(8)
    with serve(bench, dump) as server:
        tensors = [row["tensor_id"] for row in Client(server.port).first_table()[1]]
        page.add_init_script(COUNT_REQUESTS)
        page.goto(f"http://127.0.0.1:{server.port}/runs/{dump.name}")
        seconds(page, "load", shown="main")
        times: dict[str, list[float]] = {"Iteration": [], "Tensor": [], "Trend": [], "Run": []}
        for _ in range(ROUNDS):
            base = f"/runs/{dump.name}"
            step = f"{base}/r{rng.randrange(tables.ranks)}-i{rng.randrange(tables.iterations)}"
            paths = [step, f"{step}/{rng.choice(tensors)}", f"{base}/trend", base]
            for taken, path in zip(times.values(), paths, strict=True):
                taken.append(seconds(page, "go", path, shown="main"))
        for screen, taken in times.items():
            report_latency(f"Open the {screen} screen, 10 million tensors", "Chromium", taken)


def screens(bench: Bench) -> None:
    dump = million_files(bench)
    with chromium() as new_page:
        loads = sorted(first_load(bench, new_page(), dump) for _ in range(bench.runs))
        taken_s, size = loads[len(loads) // 2]
        job = "Start to first table, a million files, no index"
        report(job, "Chromium", Sample(taken_s), f"{size / 1000:.0f} kB transferred")
        long_table(bench, new_page())
        clicks(bench, new_page())
