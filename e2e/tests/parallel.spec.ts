import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { WORKSPACE_DIRECTORY } from "../support/server";
import { expect, expectAccessible, test } from "../support/test";

test("a sharded run shows its layout, its fault and its shards", async ({ page, startServer }, info) => {
  const volume = info.outputPath("volume");
  fs.mkdirSync(volume, { recursive: true });
  const archive = path.join(WORKSPACE_DIRECTORY, "crates/dump-testkit/faults/sharded.tar.gz");
  execFileSync("tar", ["--extract", "--file", archive, "--directory", volume]);
  const server = await startServer(volume);
  await server.openRun("swapped", `compare?reference=${await server.waitForRunId("single")}`);

  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("Shards are swapped");
  await expect(page.getByRole("region", { name: "Parallel layouts" })).toContainText("tensor parallel 2 on ranks 0-1");
  const shards = page.getByRole("table", { name: "Shards" }).locator("tbody tr");
  await expect(shards).toHaveText([/Rank 0.*\[:, 0:6\].*Holds the error/, /Rank 1.*\[:, 6:12\].*Holds the error/]);
  await expect(page.getByRole("img", { name: "Heat map of the slice" }).locator(".column-boundary")).toHaveCount(1);
  await expectAccessible(page);

  await shards.getByRole("link", { name: "Rank 1" }).click();
  await expect(page).toHaveURL(/r1-i0/);
});
