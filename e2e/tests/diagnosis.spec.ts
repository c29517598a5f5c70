import { expect, expectAccessible, getTableRows, test } from "../support/test";

test("the origin's first non-finite element is three clicks from the Runs screen", async ({ page, startServer }) => {
  await page.goto((await startServer()).url);
  await expect(getTableRows(page, "Runs")).toContainText([
    "No harmful NaN or Inf",
    "Born in Log",
    "Born in Exp",
    "No harmful NaN or Inf",
  ]);

  await page.getByRole("link", { name: "nan", exact: true }).click();
  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("Exp overflowed float32");
  await expect(verdict).toContainText(/train\.py:44\s*e = ops\.exp\(h\)/);
  await expect(page.getByRole("region", { name: "Rules" }).getByRole("listitem")).toContainText("train.py:44");

  await page.getByRole("link", { name: "See the evidence" }).click();
  const path = page.getByRole("region", { name: "Propagation path" }).getByRole("listitem");
  await expect(path).toContainText([/mlp › Mul.*Amplifier/, /mlp › Exp.*Origin/, /mlp › Div.*First NaN/, /Result/]);
  await expect(page.getByRole("table", { name: "Benign" })).toContainText("Softmax absorbs the -Inf.");
  await expectAccessible(page);

  await page.getByRole("link", { name: "Show the first bad element" }).click();
  await expect(page.getByRole("main")).toContainText("mlp › Exp");
  await expect(page.getByLabel("Marked element")).toHaveText("[0, 10] = Infinity");
});

test("the health map opens a step by keyboard, and the rank table marks the receiving rank", async ({
  page,
  startServer,
}) => {
  const server = await startServer();
  await server.openRun("multi-rank");
  const map = page.getByRole("region", { name: "Health by rank and iteration" });
  await expect(map).toContainText("Origin");
  await map.getByRole("application").focus();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
  await expect(map.getByRole("status")).toHaveText("Rank 1, iteration 1: Origin");
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/\/r1-i1$/);

  await page.getByRole("link", { name: "Diagnosis" }).click();
  const ranks = page.getByRole("table", { name: "First bad call on each rank" }).getByRole("row");
  await expect(ranks).toContainText([/Log.*1 Its own/, /AllReduce.*0 Carrier/]);
});

test("the verdict updates when a NaN is written to the dump", async ({ page, startServer, dump }) => {
  dump.writeCall("Log.Default_Log-op0", [[1]], [0]);
  const server = await startServer(dump.volumePath);
  await server.openRun("run");
  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("No NaN or Inf reaches the loss or weights");

  dump.selectStep(0, 1).writeCall("Log.Default_Log-op0", [[-1]], [NaN]);
  await expect(verdict).toContainText("Born in Log · Rank 0, iteration 1");
  await expect(verdict).toContainText("logarithm of a negative number");
  await expect(page.getByRole("region", { name: "Health by rank and iteration" })).toContainText("Origin");
});
