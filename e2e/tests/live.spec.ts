// Every panel follows its run, or says that it is out of date.

import fs from "node:fs";
import path from "node:path";
import type { Writer } from "../support/dump";
import { expect, expectAccessible, getTableRows, test, waitUntilIdle } from "../support/test";

const OP = "Add.Default_Add-op0";

function writeEqualRuns(dump: Writer): void {
  for (const run of ["good", "run"]) dump.selectRun(run).selectStep(0, 0).writeCall(OP, [[1, 2]], [3, 4]);
}

test("a comparison follows the run and the reference", async ({ page, startServer, dump, expectedErrors }) => {
  expectedErrors.push(/status of (404|422)/);
  writeEqualRuns(dump);
  await (await startServer(dump.volumePath)).openRun("run", "compare?reference=good");
  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("Identical: every pair is equal.");

  dump.selectRun("run").selectStep(0, 1).writeCall(OP, [[1, 2]], [3, NaN]);
  await expect(verdict).toContainText("The reference lacks iteration 1");
  dump.selectRun("good").selectStep(0, 1).writeCall(OP, [[1, 2]], [3, 4]);
  await expect(verdict).toContainText("The run diverges from the reference.");
  await expect(getTableRows(page, "Pairs")).toContainText(["Identical", "Diverges"]);

  fs.renameSync(path.join(dump.volumePath, "good"), `${dump.volumePath}-good`);
  await expect(page.getByRole("alert")).toContainText("This data was deleted or moved");
  await expect(verdict).toBeHidden();
});

test("a slow refresh marks the old result as out of date", async ({ page, startServer, dump }) => {
  writeEqualRuns(dump);
  await (await startServer(dump.volumePath)).openRun("run", "compare?reference=good");
  await expect(getTableRows(page, "Pairs")).toHaveCount(2);
  await waitUntilIdle(page);
  const release = Promise.withResolvers<void>();
  await page.route(/\/comparison\?/, (route) => release.promise.then(() => route.continue()));
  dump.writeCall("Neg.Default_Neg-op0", [], [1]);
  const [panelBadge, headerBadge] = [page.getByText("Out of date").first(), page.getByText("Updating…")];
  await expect(panelBadge).toBeVisible();
  await expect(headerBadge).toBeVisible();
  release.resolve();
  await expect(panelBadge).toBeHidden();
  await expect(headerBadge).toBeHidden();
});

test("the values and the heat map follow a replaced tensor", async ({ page, startServer, dump }) => {
  const file = dump.writeTensor(OP, "output.0", [2], [1, 2]);
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  const cells = page.getByRole("grid", { name: "Values of the slice" }).locator("tbody td");
  await expect(cells).toHaveText(["1", "2"]);
  const replacement = fs.readFileSync(file);
  replacement.writeFloatLE(NaN, replacement.length - 4);
  fs.writeFileSync(file, replacement);
  await expect(cells).toHaveText(["1", "NaN"]);
  await expect(page.getByRole("img", { name: "Heat map of the slice" }).locator(".symbol")).toHaveCount(1);
});

test("the histograms over iterations follow a growing run", async ({ page, startServer, dump }) => {
  dump.writeCall(OP, [], [1, 2]);
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  await page.getByRole("link", { name: "Over all iterations" }).click();
  await page.getByRole("checkbox", { name: "Histograms" }).check();
  await expect(page.getByRole("img", { name: "Elements in each bin, by iteration" })).toBeVisible();
  dump.selectStep(0, 1).writeCall(OP, [], [1, NaN]);
  await expect(page.getByText("NaN, which no bin counts, in iterations 1.")).toBeVisible();
});

test("a deleted run is reported, and its view returns with it", async ({ page, startServer, dump, expectedErrors }) => {
  expectedErrors.push(/status of 404/);
  writeEqualRuns(dump);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?io=output");
  await expect(getTableRows(page, "Tensors")).toHaveCount(1);
  const [runPath, movedPath] = [path.join(dump.volumePath, "run"), `${dump.volumePath}-run`];
  fs.renameSync(runPath, movedPath);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("The run run was deleted or moved");
  await expectAccessible(page);
  fs.renameSync(movedPath, runPath);
  await expect(getTableRows(page, "Tensors")).toHaveCount(1);
});

test("a server that hangs is reported until it answers again", async ({ page, startServer, expectedErrors }) => {
  expectedErrors.push(/Failed to load resource/);
  const server = await startServer();
  await server.openRun("healthy", "r0-i0");
  await waitUntilIdle(page);
  server.sendSignal("SIGSTOP");
  await expect(page.getByRole("alert")).toContainText("Disconnected from the server");
  server.sendSignal("SIGCONT");
  await expect(page.getByRole("alert")).toBeHidden();
});
