import { pathToFileURL } from "node:url";
import type { Page } from "@playwright/test";
import { expect, expectAccessible, test } from "../support/test";

/** Clicks Export, opens the saved file with no network, and returns the file's name. */
async function openExport(page: Page, label = "Export"): Promise<string> {
  const link = page.getByRole("link", { name: label, exact: true });
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  const file = test.info().outputPath(download.suggestedFilename());
  await download.saveAs(file);
  await page.goto(pathToFileURL(file).href);
  await page.context().setOffline(true);
  await page.reload();
  return download.suggestedFilename();
}

for (const { run, screen, file, verdict, chart } of [
  { run: "nan", screen: "diagnosis", file: "nan-diagnosis.html", verdict: "Inf born in Exp", chart: "Loss" },
  { run: "nan", screen: "", file: "nan-check.html", verdict: "Hits:", chart: "Global gradient norm" },
  {
    run: "perturbed",
    screen: "compare?reference=healthy",
    file: "perturbed-comparison.html",
    verdict: "epsilon is 0.001 here",
    chart: "Relative error along execution order",
  },
]) {
  test(`${file} opens from disk`, async ({ page, startServer }) => {
    await (await startServer()).openRun(run, screen);
    expect(await openExport(page)).toBe(file);
    await expect(page.getByRole("main")).toContainText(verdict);
    await expect(page.getByRole("img", { name: chart })).toBeVisible();
    await expectAccessible(page);
  });
}

test("a name with markup stays text in an exported report", async ({ page, startServer, dump }) => {
  dump.writeCall("Mul.Default_<img src=x>-Cell_Mul-op0", [[1, 2], [4, 5]], [4, 15]);
  await (await startServer(dump.volumePath)).openRun("run", "verify");
  await openExport(page);
  await expect(page.getByRole("main")).toContainText("<img src=x> › Mul");
  await expect(page.locator("img")).toHaveCount(0);
  await expectAccessible(page);
});

test.describe("in Chinese", () => {
  test.use({ locale: "zh-CN" });

  test("the report has the language of the dashboard", async ({ page, startServer }) => {
    await (await startServer()).openRun("nan", "diagnosis");
    await openExport(page, "导出");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("nan 的诊断");
  });
});
