import type { Writer } from "../support/dump";
import { expect, expectAccessible, test, waitForHistory, waitUntilIdle } from "../support/test";

/** Writes two ranks that multiply and take a square root. Rank 1 gets one element of each wrong. */
function writeFaultyRanks(dump: Writer): void {
  for (const rank of [0, 1]) {
    const isFaulty = rank === 1;
    dump.selectStep(rank, 0);
    dump.writeCall("Mul.Default_Mul-op0", [[1, 2, 3], [4, 5, 6]], [4, 10, isFaulty ? 27 : 18]);
    dump.writeCall("Sqrt.Default_Sqrt-op0", [[4, 9, 25]], [2, isFaulty ? 7 : 3, 5]);
    dump.writeCall("Custom.Default_Custom-op0", [[1]], [2]);
  }
}

test("the wrong element of a faulty kernel is two clicks from the run", async ({ page, dump, startServer }) => {
  writeFaultyRanks(dump);
  await page.goto(`${(await startServer(dump.volumePath)).url}runs/run`);
  await waitUntilIdle(page);
  await page.getByRole("link", { name: "Verify", exact: true }).click();
  const mismatch = page.getByRole("region", { name: "First mismatch" });
  await expect(mismatch).toContainText("Mul");
  await expect(mismatch.getByRole("row").last()).toContainText(/\[2\]\s*1\.80000000e1\s*2\.70000000e1/);
  await expect(page.getByRole("table", { name: "Ranks" }).getByRole("row").last()).toContainText("Suspect");
  await expect(page.getByRole("table", { name: "Unsupported" })).toContainText("Custom");
  await expectAccessible(page);

  await mismatch.getByRole("link", { name: "[2]" }).click();
  await expect(page.getByLabel("Marked element")).toHaveText("[2] = 27.0");
  await page.getByRole("button", { name: "Verify this call" }).click();
  await expect(page.getByRole("region", { name: "Verification" })).toContainText("1.80000000e1");
  await expectAccessible(page);
});

test("the selected mismatch and the filters are in the URL", async ({ page, dump, startServer }) => {
  writeFaultyRanks(dump);
  await page.goto(`${(await startServer(dump.volumePath)).url}runs/run/verify`);
  await page.getByRole("table", { name: "Mismatches" }).getByRole("link", { name: /Sqrt/ }).click();
  await waitForHistory(page);
  await page.reload();
  await expect(page.getByRole("region", { name: "Mismatch 2" })).toContainText("7.00000000e0");

  await page.getByLabel("Ignore these operators").fill("Sqrt");
  await expect(page).toHaveURL(/ignore=Sqrt/);
  await expect(page.getByRole("region", { name: "First mismatch" })).toContainText("Mul");
});
