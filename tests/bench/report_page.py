"""The section on the report page: how long a reader waits for very many stacks."""
from pathlib import Path

import browser
import columns as known
import launch
import rounds
import rows as work
import scale
import support
import tables

# Runs before the page's own code. A step lasts from the navigation, or from a click or a key, until
# the frame that shows its result has been painted.
STOPWATCH = """
    window.step = Promise.withResolvers();
    const stop = (start) =>
        requestAnimationFrame(() => setTimeout(() => step.resolve(performance.now() - start)));
    new MutationObserver((changes, observer) => {
        if (!document.getElementById("loading")?.hidden) return;
        observer.disconnect();
        stop(0);
    }).observe(document, {subtree: true, attributeFilter: ["hidden"]});
    for (const kind of ["click", "keydown"])
        addEventListener(kind, (event) => stop(event.timeStamp), true);
"""
CLOCKS = ["Time", "CPU time"]
STEPS = {
    "write": "`heaptally report` writes the page",
    "open": "Open it",
    "zoom": "Zoom in: the slowest of three clicks",
    "type": "Show another sample type",
    "bottom-up": "Turn it bottom-up",
}


def renderer_cpu_ns(driver):
    driver.execute_cdp_cmd("Performance.enable", {})
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(1e9 * metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def read_page(address):
    """Each step's wall and CPU time, in a new browser so that nothing is cached or compiled yet."""
    with browser.chromium() as driver:
        page = browser.Page(driver)
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})

        def finished(cpu_before_ns):
            wall_ms = driver.execute_async_script("step.promise.then(arguments[0])")
            driver.execute_script("step = Promise.withResolvers()")
            return 1e6 * wall_ms, renderer_cpu_ns(driver) - cpu_before_ns

        def timed(actions):
            cpu_before_ns = renderer_cpu_ns(driver)
            actions.perform()
            return finished(cpu_before_ns)

        driver.get(address)
        steps = {"open": finished(0)}  # a file gets a process of its own
        if int(page.text("#stacks .value").replace(",", "")) < scale.STACKS:
            raise launch.BenchError("the page does not show all the stacks")
        zooms, views = [], set()
        for depth in (13, 8, 8):
            page.hover(depth, 0.3)
            zooms.append(timed(page.actions().click()))
            views.add(page.view().get("zoom"))
        if len(views - {None}) < len(zooms):
            raise launch.BenchError("a click did not zoom")
        return steps | {"zoom": tuple(map(max, zip(*zooms))),
                        "type": timed(page.actions().send_keys("2")),
                        "bottom-up": timed(page.actions().send_keys("b"))}


def page(plan, targets):
    """The report page of 65,536 stacks"""
    build = known.at_rate_1(plan.build)
    dumps = Path(launch.workspace().name, "page")
    dumps.mkdir()
    scale.hold_stacks("dump", scale.STACKS, build, dumps)

    def run(column, folder):
        written = launch.execute([support.COMMAND, "report", dumps / "dump", "-o", "report.html"],
                                 column, folder)
        steps = read_page((folder / "report.html").as_uri())
        steps["write"] = written["wall_ns"], written["cpu_ns"]
        return {(step, clock): ns for step in steps for clock, ns in zip(CLOCKS, steps[step])}

    row, plain = work.Row("page", "", run), known.GLIBC
    results = rounds.by_row([row], [plain], plan.rounds(7))

    def times(step, clock="Time"):
        return results.series(row, plain.name, (step, clock))

    tables.table("Median (quartiles; worst run), in headless Chromium with no GPU.",
                 ["Step", *CLOCKS],
                 [[title, *(tables.spread(times(step, clock)) for clock in CLOCKS)]
                  for step, title in STEPS.items()])
    targets.at_most("Opening 65,536 stacks", build, times("open"), 2e9, tables.milliseconds)
    targets.at_most("A zoom", build, times("zoom"), 100e6, tables.milliseconds)
