import fs from "node:fs";
import { encodeNpy } from "../support/dump";
import { expect, expectAccessible, getPropertyValue, getTableRows, test, waitForHistory } from "../support/test";

test("the demo lists its runs, and a run links to its iterations", async ({ page, startServer }) => {
  const server = await startServer();
  await page.goto(server.url);
  const runs = getTableRows(page, "Runs");
  await expect(runs).toContainText(["healthy", "multi-rank", "nan", "perturbed"]);
  await expect(runs.nth(2)).toContainText("1,344");
  await expectAccessible(page);

  await page.getByRole("link", { name: "nan", exact: true }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("nan");
  await expect(getPropertyValue(page.getByRole("main"), "Iterations")).toHaveText("4");
  const iterations = getTableRows(page, "Iterations");
  await expect(iterations.nth(2)).toContainText("NaN");
  await expect(iterations.nth(1)).not.toContainText("NaN");
  await expectAccessible(page);

  await iterations.nth(2).click();
  await expect(page).toHaveURL(/\/r0-i2$/);
  await page.goBack();
  await expect(iterations.nth(2)).toHaveAttribute("aria-selected", "true");
});

test("runs are filtered by name, and sorted by modification time", async ({ page, startServer, dump }) => {
  for (const [name, seconds] of Object.entries({ "lr-high": 1e9, other: 1.1e9, "LR-low": 1.2e9 })) {
    const file = `../${name}/rank_0/Net/0/0/Add.Add-op0.0.0.1.output.0.DefaultFormat.npy`;
    fs.utimesSync(dump.writeFile(file, encodeNpy("<f4", [1], new Float32Array([1]))), seconds, seconds);
  }
  await page.goto((await startServer(dump.volumePath)).url);
  await page.getByLabel("Filter by name").fill("lr-");
  await expect(getTableRows(page, "Runs")).toHaveCount(2);
  await page.getByLabel("Filter by name").fill("nothing");
  await expect(page.getByText("No run matches")).toBeVisible();
  await page.getByLabel("Filter by name").fill("");
  await page.getByLabel("Newest first").check();
  await expect(getTableRows(page, "Runs")).toHaveText([/LR-low/, /other/, /lr-high/]);
});

test("a run appears in an empty volume as the job writes it", async ({ page, startServer, dump }) => {
  const server = await startServer(dump.volumePath);
  await page.goto(server.url);
  await expect(page.getByText("No dump was found")).toBeVisible();
  await expectAccessible(page);
  dump.writeCall("Add.Default_Add-op0", [[1], [2]], [3]);
  await expect(getTableRows(page, "Runs")).toContainText(["run"]);
});

test("an empty iteration shows its empty state until tensors are written", async ({ page, startServer, dump }) => {
  dump.writeCall("Add.Default_Add-op0", [], [3]).selectStep(0, 1);
  const server = await startServer(dump.volumePath);
  await server.openRun("run");
  await expect(getTableRows(page, "Iterations")).toContainText(["All finite", "No data"]);
  await getTableRows(page, "Iterations").nth(1).click();
  await expect(page.getByText("This iteration holds no tensor")).toBeVisible();
  await expectAccessible(page);
  dump.writeCall("Log.Default_Log-op0", [[-1]], [NaN]);
  await expect(getTableRows(page, "Tensors")).toContainText(["input.0", "output.0"]);
});

test("a truncated file is reported, and the other files remain readable", async ({ page, startServer, dump }) => {
  for (const op of ["Add", "Mul", "Neg"]) dump.writeCall(`${op}.Default_${op}-op0`, [], [1, 2]);
  fs.truncateSync(dump.writeTensor("Exp.Default_Exp-op0", "output.0", [4], [1, 2, 3, 4]), 136);
  const server = await startServer(dump.volumePath);
  await server.openRun("run");
  const problems = page.getByRole("region", { name: "Could not be read" });
  await expect(problems).toContainText(/Exp\.Default_Exp-op0.*\.npy.*expected 144 bytes, found 136/);
  await expectAccessible(page);

  await server.openRun("run", "r0-i0");
  await expect(getTableRows(page, "Tensors")).toContainText(["Add", "Mul", "Neg", "Unreadable"]);
  await getTableRows(page, "Tensors").nth(3).click();
  await expect(problems).toContainText("Cut short");
  await waitForHistory(page);
  await page.goBack();
  await getTableRows(page, "Tensors").nth(0).click();
  await expect(page.getByRole("grid", { name: "Values of the slice" })).toContainText("2");
});

test("an unreadable iteration is not called empty", async ({ page, startServer, dump }) => {
  dump.writeCall("Add.Default_Add-op0", [], [3]).writeFile("rank_0/Net/0/1/statistic.csv", "not,a\nheader,line\n");
  await (await startServer(dump.volumePath)).openRun("run", "r0-i1");
  await expect(page.getByText("This iteration could not be read")).toBeVisible();
  await page.getByRole("link", { name: "See what could not be read" }).click();
  await expect(page.getByRole("region", { name: "Could not be read" })).toContainText("statistic.csv");
});
