import type { Writer } from "../support/dump";
import { expect, expectAccessible, getPropertyValue, getTableRows, resolveSharedPath, test, waitForHistory } from "../support/test";

/** Writes a monitor file of 10,000 steps, with layer 1's gradient multiplied by `getFactor(step)`. */
function writeMonitorFile(dump: Writer, run: string, getFactor: (step: number) => number): void {
  const rows = ["vpp_stage,name,step,norm,shape"];
  for (let step = 0; step < 10_000; step++) {
    for (const layer of [0, 1]) {
      const norm = (1 + Math.sin(step * 7 + layer) / 5) * (layer === 1 ? getFactor(step) : 1);
      rows.push(`0,layers.${layer}.weight,${step},${norm},"[8, 8]"`);
    }
  }
  dump.writeFile(`../${run}/Jan03_09-39-56-rank0-6c85b1ce/grad_reduced_0-9999.csv`, rows.join("\n") + "\n");
}

test("a spike links to its trend, which can be compared with a reference", async ({ page, startServer, dump }) => {
  writeMonitorFile(dump, "good", () => 1);
  writeMonitorFile(dump, "run", (step) => (step >= 7777 ? 200 : 1));
  const server = await startServer(dump.volumePath);
  await server.openRun("run");
  const violation = page.getByRole("region", { name: "Rules" }).getByRole("link", { name: /spike/ });
  await expect(violation).toContainText(/spike.*iteration 7777.*layers\.1\.weight/);
  await expectAccessible(page);

  await violation.click();
  const series = page.getByRole("region", { name: "One tensor over iterations" });
  await expect(series).toContainText(/Spike Rank 0, iteration 7777 Jumps to/);
  await expectAccessible(page);
  await page.getByRole("combobox", { name: "Reference" }).selectOption("good");
  await series.getByRole("button", { name: "Zoom in on this iteration" }).click();
  await expect(page).toHaveURL(/reference=good&from=7153&to=8401/);

  await page.getByRole("button", { name: "Parameters" }).click();
  await waitForHistory(page);
  await page.reload();
  await expect(series).toContainText("Reference");
  const weights = getTableRows(page, "Parameters");
  await expect(weights).toContainText(["layers.0.weight", /Constant factor Steadily 200 times/]);
  await expectAccessible(page);

  await server.openRun("good", "trend");
  await expect(page.getByText("Choose a reference to look for a slower drift.")).toBeVisible();
  await page.getByRole("combobox", { name: "Reference" }).selectOption("run");
  await expect(page.getByRole("region", { name: "Where it begins" })).toContainText("drift");
});

test("a tensor shows its change, its trend and its histograms", async ({ page, startServer, dump }) => {
  [
    [3, 4],
    [3, 5],
    [NaN, 5],
  ].forEach((values, iteration) => {
    dump
      .selectStep(0, iteration)
      .writeCall("Add.Default_Add-op0", [], values)
      .writeCall("Neg.Default_Neg-op0", [], [1]);
  });
  const server = await startServer(dump.volumePath);
  await server.openRun("run", "r0-i1");
  await getTableRows(page, "Tensors").first().click();
  const change = page.getByRole("region", { name: "Since the previous iteration" });
  await expect(getPropertyValue(change, "Elements changed")).toHaveText("1 of 2");
  await expect(getPropertyValue(change, "Update ratio")).toHaveText("0.2");

  await change.getByRole("link", { name: "Over all iterations" }).click();
  await page.getByRole("checkbox", { name: "Histograms" }).check();
  await expect(page.getByText("NaN, which no bin counts, in iterations 2.")).toBeVisible();
  await expectAccessible(page);

  const map = page.getByRole("img", { name: "A statistic of each tensor, by iteration" });
  await map.press("ArrowDown");
  await map.press("Enter");
  await expect(page.getByRole("region", { name: "One tensor over iterations" })).toContainText("Neg");
});

test("a hit outside the zoomed range resets the zoom", async ({ page, startServer, dump }) => {
  writeMonitorFile(dump, "run", (step) => (step >= 7777 ? 200 : 1));
  await (await startServer(dump.volumePath)).openRun("run", "trend?from=10&to=90&top=0&bottom=0&axis=log");
  await page.getByRole("region", { name: "Where it begins" }).getByRole("link").first().click();
  await expect(page).toHaveURL(/r0-i7777\/[^?]+\?axis=log$/);
  await expect(page.getByRole("group", { name: "The statistic over iterations" })).toContainText("Spike");
});

test("a parameter switches between its weight and its gradient", async ({ page, startServer }) => {
  await (await startServer()).openRun("healthy", "trend/r0-i1?show=parameters&histograms=true");
  await getTableRows(page, "Parameters").first().click();
  const series = page.getByRole("region", { name: "One tensor over iterations" });
  await expect(series.getByRole("button", { name: "Gradient", pressed: true })).toBeVisible();
  await series.getByRole("button", { name: "Weight" }).click();
  await expect(series.getByRole("heading")).toContainText("Weight");
  await waitForHistory(page);
  const weightId = new URL(page.url()).pathname.split("/").at(-1) ?? "";
  await expect
    .poll(async () => (await page.requests()).map((request) => request.url()))
    .toContainEqual(expect.stringContaining(`/${weightId}/histograms`));
});

test("the reference line is the counterpart that Compare finds", async ({ page, startServer }) => {
  const server = await startServer();
  await server.openTensor("perturbed", "r0-i0", "name=Attention_Add-op1&io=output");
  await waitForHistory(page);
  const tensorId = new URL(page.url()).pathname.split("/").at(-1) ?? "";
  const { pair } = await server.getJson<{ pair: { reference: { tensor_id: string } } }>(
    `runs/perturbed/steps/r0-i0/pairs/${tensorId}?reference=healthy`,
  );
  const { lines } = await server.getJson<{ lines: unknown[] }>(
    `runs/healthy/steps/r0-i0/tensors/${pair.reference.tensor_id}/trend`,
  );
  const response = page.waitForResponse(/\/trend\?reference=healthy/);
  await server.openRun("perturbed", `trend/r0-i0/${tensorId}?reference=healthy`);
  expect(await (await response).json()).toMatchObject({ reference: lines[0] });
  await expect(page.getByRole("region", { name: "One tensor over iterations" })).toContainText("Reference");
});

test("each weight has one row of Parameters", { tag: "@shared" }, async ({ page, startServer }) => {
  const server = await startServer(resolveSharedPath("dumps/after-fault"));
  await server.openRun("after-fault", "trend?show=parameters");
  await expect(getTableRows(page, "Parameters")).toHaveCount(9);
});
