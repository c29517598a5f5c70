"""The Model screen in Chromium, on a step of 100,000 calls."""

import random
from functools import partial

from playwright.sync_api import Page

from serving import serve
from timing import Bench, Sample, report, report_latency, run
from workloads.model import WIDE_SCOPE_CALL_COUNT, write_model

from .browser import COUNT_REQUESTS, ROUNDS, WATCH_FOR_FREEZES, chromium, seconds

NODES = '[role="treeitem"]'
CALL_COUNT = 100_000


def time_open_and_close(page: Page, selector: str, rng: random.Random) -> float:
    """Returns the seconds to open a random one of the scopes that match `selector`."""
    scope = f"#{rng.choice(page.locator(selector).all()).get_attribute('id')}"
    open_s = seconds(page, "click", f"{scope} > .title", f'{scope}[aria-expanded="true"]')
    seconds(page, "click", f"{scope} > .title", f'{scope}[aria-expanded="false"]')
    return open_s


def time_modules(page: Page, rng: random.Random) -> None:
    layer_times, module_times = [], []
    for _ in range(ROUNDS):
        # The last layer may be cut short.
        layer = rng.choice(page.locator("[data-member]:not([aria-current], :last-child)").all())
        cell = f'[data-member="{layer.get_attribute("data-member")}"]'
        layer_times.append(seconds(page, "click", cell, f"{cell}[aria-current]"))
        closed_modules = f'{NODES}[aria-label^="part"][aria-expanded="false"]'
        module_times.append(time_open_and_close(page, closed_modules, rng))
    report_latency("Model: show another layer", "Chromium", layer_times)
    report_latency("Model: open a scope of 20 to 80 calls", "Chromium", module_times)


def time_wide_scope(page: Page, rng: random.Random) -> None:
    job = f"Model: a scope of {WIDE_SCOPE_CALL_COUNT:,} calls"
    open_s = seconds(page, "click", f'{NODES}[aria-label^="wide"] > .title', ".range")
    report(f"{job}, open", "Chromium", Sample(open_s))
    times = [time_open_and_close(page, ".range", rng) for _ in range(ROUNDS // 2)]
    report_latency(f"{job}, open a range of it", "Chromium", times)


def time_model_screen(bench: Bench) -> None:
    call_count = max(int(CALL_COUNT * bench.scale), 2 * WIDE_SCOPE_CALL_COUNT)
    dump = bench.dump(f"model-{call_count}", partial(write_model, call_count))
    run(bench.dumpscope("index", dump))
    load_times = []
    with chromium() as new_page:
        for remaining_count in reversed(range(bench.runs)):
            # A new server and a new page, so that only the index is warm.
            with serve(bench, dump) as server, new_page() as page:
                page.add_init_script(COUNT_REQUESTS)
                page.goto(f"http://127.0.0.1:{server.port}/runs/{dump.name}/model/r0-i0")
                load_times.append(seconds(page, "load", shown=NODES))
                if remaining_count > 0:
                    continue
                job = f"Model: the top level of {call_count:,} calls"
                median_s = sorted(load_times)[len(load_times) // 2]
                report(job, "Chromium", Sample(median_s), f"worst {max(load_times):.3f}")
                page.evaluate(WATCH_FOR_FREEZES)
                rng = random.Random(10)
                time_modules(page, rng)
                time_wide_scope(page, rng)
                freeze = Sample(page.evaluate("longestTask") / 1000)
                report("Model: longest freeze", "Chromium", freeze, "0 is under 50 ms")
