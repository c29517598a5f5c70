import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, expectAccessible, getPropertyValue, getTableRows, test, waitForHistory } from "../support/test";

test("a comparison links to the largest error of the first divergence", async ({ page, startServer }) => {
  await (await startServer()).openRun("perturbed");
  // The Iteration tab is inserted when the run has loaded, which shifts the other tabs.
  await expect(page.getByRole("link", { name: "Iteration", exact: true })).toBeVisible();
  await page.getByRole("link", { name: "Compare", exact: true }).click();
  await page.getByRole("combobox", { name: "Reference", exact: true }).selectOption("healthy");

  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("epsilon is 0.001 here and 1e-5 in the reference.");
  await expect(verdict).toContainText("train.py:64");
  const pair = page.getByRole("region", { name: "Pair", exact: true });
  await expect(getPropertyValue(pair, "Max absolute error")).toHaveText("0.003405");
  await expect(page.getByRole("img", { name: "Heat map of the slice" })).toBeVisible();
  await expect(page.getByRole("region", { name: "Histograms" }).locator("svg rect").first()).toBeVisible();
  await expectAccessible(page);

  await page.getByRole("combobox", { name: "Show", exact: true }).selectOption("No counterpart");
  await expect(getTableRows(page, "Pairs")).toHaveCount(3);
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Export CSV" }).click();
  expect(fs.readFileSync(await (await download).path(), "utf8").match(/,no_twin,/g)).toHaveLength(3);

  await waitForHistory(page);
  await page.reload();
  const worstElement = page.getByRole("region", { name: "Worst elements" }).locator("tbody tr").first();
  await expect(worstElement.getByRole("link")).toHaveText(["[11, 5]", "-2.2809107", "-2.284316"]);
  await worstElement.getByRole("link").nth(1).click();
  await expect(page.getByLabel("Marked element")).toHaveText(/^\[11, 5\] = -2\.28091/);
});

test("two ranks of one run are compared", async ({ page, startServer }) => {
  await (await startServer()).openRun("multi-rank", "compare?reference=multi-rank");
  await expect(page.getByText("Choose two ranks or two iterations")).toBeVisible();
  await page.getByRole("combobox", { name: "Compare rank" }).selectOption("1");
  await page.getByRole("combobox", { name: "against rank" }).selectOption("0");
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("The batch already differs");
});

test("a running comparison shows partial results, and can be cancelled and resumed", async ({ page, startServer }) => {
  const server = await startServer();
  const partialResult = await server.getJson("runs/perturbed/comparison?reference=healthy&iteration=0");
  // Comparing the demo is too fast to observe, so this request is never answered.
  await page.route(/\/comparison\?/, () => undefined);
  await page.route(/\/progress\?/, (route) =>
    route.fulfill({ json: { done: 0.25, bytes: 2048, so_far: partialResult } }),
  );
  await server.openRun("perturbed", "compare?reference=healthy");
  await expect(page.getByRole("progressbar", { name: "Progress of the comparison" })).toHaveJSProperty("value", 0.25);
  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("Pairs compared: 306.");

  const abortedRequest = page.waitForEvent("requestfailed", (request) => request.url().includes("/comparison?"));
  await page.getByRole("button", { name: "Cancel" }).click();
  await abortedRequest;
  await expect(verdict).toContainText("epsilon is 0.001");
  await page.unrouteAll();
  await page.getByRole("button", { name: "Continue" }).click();
  await expect(verdict).toContainText("Pairs compared: 1,221.");
});

test("the table and the panel show the same relative error", async ({ page, startServer, dump }) => {
  dump.selectRun("good").writeCall("Add.Default_Add-op0", [], [1]);
  dump.selectRun("run").writeCall("Add.Default_Add-op0", [], [100]);
  const server = await startServer(dump.volumePath);
  await server.openRun("run", "compare?reference=good");
  await expect(getTableRows(page, "Pairs").getByRole("gridcell").nth(4)).toHaveText("0.99");
  const pair = page.getByRole("region", { name: "Pair", exact: true });
  await expect(getPropertyValue(pair, "Relative error")).toHaveText("0.99");

  await server.openRun("run", "compare?reference=good&atol=100");
  await expect(getTableRows(page, "Pairs")).toContainText("Within tolerance");
  await expect(page.getByText("Options (1 set)")).toBeVisible();
  await page.getByRole("combobox", { name: "Run", exact: true }).selectOption("good");
  await expect(page).toHaveURL(/good\/compare\?atol=100&reference=run$/);
});

test("an invalid tolerance is reported, and nothing is polled", async ({ page, startServer, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  await (await startServer()).openRun("perturbed", "compare?reference=healthy&rtol=-1");
  await expect(page.getByRole("alert")).toContainText(/rtol.*-1/);
  const requestedUrls: string[] = [];
  page.on("request", (request) => requestedUrls.push(request.url()));
  // Three times the polling interval.
  await sleep(900);
  await page.getByRole("spinbutton", { name: "rtol" }).fill("0.5");
  await page.keyboard.press("Tab");
  await expect(page.getByRole("region", { name: "Verdict" })).toBeVisible();
  expect(requestedUrls.filter((url) => /progress.*rtol=-1/.test(url))).toEqual([]);
});

test("the pairs of two monitor runs show their kind of tensor", async ({ page, startServer, dump }) => {
  const kinds = ["grad_unreduced", "grad_reduced", "param_origin", "param_updated"];
  for (const run of ["good", "run"]) {
    for (const kind of kinds) {
      const content = 'vpp_stage,name,step,norm,shape\n0,fc.weight,0,1,"[8, 8]"\n';
      dump.selectRun(run).writeFile(`Jan03_09-39-56-rank0-6c85b1ce/${kind}_0-0.csv`, content);
    }
  }
  await (await startServer(dump.volumePath)).openRun("run", "compare?reference=good");
  await expect(getTableRows(page, "Pairs")).toContainText(kinds);
});
