import { expect, expectAccessible, getTableRows, test } from "../support/test";

test("a line leads to its tensors, and a tensor and the table lead back to it", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan", "source");
  const lines = page.getByRole("table", { name: "Recorded lines" });
  const selectedLine = lines.locator('tr[aria-current="true"]');
  await expect(selectedLine).toHaveText(/^44\s*e = ops\.exp\(h\)\s*Origin\s*2\s*Inf\s*NaN$/);
  await expectAccessible(page);

  await lines.getByRole("link", { name: "43", exact: true }).click();
  await expect(page).toHaveURL(/source\?file=.*train\.py&line=43$/);
  await expect(selectedLine).toContainText("Finite");
  await getTableRows(page, "Tensors").filter({ hasText: /mlp\.up › MatMul\s*output/ }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("mlp.up › MatMul output.0");

  await page.getByRole("link", { name: "Show in the source" }).click();
  await expect(selectedLine).toContainText("self.up(x) * gain");
  await page.getByRole("link", { name: "Open in the iteration" }).click();
  await expect(page.getByRole("button", { name: /Source.*train\.py:43/ })).toBeVisible();
  await getTableRows(page, "Tensors").first().getByRole("link", { name: "train.py:43" }).click();
  await expect(page).toHaveURL(/source\/r0-i2\?file=.*&line=43$/);
});

test("a line and its call in the model lead to each other", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan", "source/r0-i1?file=train.py&line=44");
  await page.getByRole("link", { name: "Show in the model" }).click();
  await expect(page).toHaveURL(/model\/r0-i1\//);
  await page.getByRole("link", { name: "Show in the source" }).click();
  await expect(page).toHaveURL(/source\/r0-i1\?file=.*train\.py&line=44$/);
});

test("the search finds the calls of a line", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan", "r0-i2");
  await expect(getTableRows(page, "Tensors").first()).toBeVisible();
  await page.keyboard.press("/");
  await page.keyboard.type("train.py:44");
  await expect(page.getByRole("listbox").getByRole("option")).toContainText(["mlp › Exp", "mlp › Mul (backward)"]);
  await expectAccessible(page);
});

test("a dump without stacks says that it has no lines", async ({ page, startServer, dump }) => {
  dump.writeCall("Add.Default_Add-op0", [[1]], [2]);
  await (await startServer(dump.volumePath)).openRun("run", "source");
  await expect(page.getByRole("main")).toContainText("This step has no source lines");
});
