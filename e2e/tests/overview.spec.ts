import { expect, expectAccessible, getPropertyValue, test } from "../support/test";

test("the overview marks the findings on the loss, beside a reference", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan");
  const training = page.getByRole("region", { name: "Training" });
  const analyses = page.getByRole("region", { name: "Analyses" });
  const loss = training.getByRole("group", { name: "Loss" });
  await expect(loss).toContainText("Origin: Exp");
  await expect(training.getByRole("group", { name: "Global gradient norm" })).toContainText("NaN");
  await expect(training.getByRole("link", { name: "train.py:65" })).toBeVisible();
  await expect(getPropertyValue(analyses, "Diagnosis")).toContainText("Born in Exp");
  await expect(getPropertyValue(analyses, "Verify")).toContainText("Verified");
  await expect(getPropertyValue(analyses, "Rules")).toContainText("overflow");

  await training.getByLabel("Reference").selectOption("healthy");
  await expect(page).toHaveURL(/\?reference=healthy$/);
  await expect(training.locator(".legend").first()).toContainText("Reference");
  await expect(loss).toContainText("First divergence");
  await expect(getPropertyValue(analyses, "Compare")).toContainText("Diverges");
  await expectAccessible(page);

  await loss.focus();
  for (const key of ["ArrowRight", "ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await expect(page).toHaveURL(/\/r0-i1$/);
});

test("the overview says that a dump has no loss and no gradients", async ({ page, startServer, dump }) => {
  dump.writeCall("Neg.Default_Neg-op0", [[1, 2]], [-1, -2]);
  await (await startServer(dump.volumePath)).openRun("run");
  const training = page.getByRole("region", { name: "Training" });
  await expect(training).toContainText("No loss was found");
  await expect(training).toContainText("The dump has no norms of weight gradients.");
  await expect(training.getByRole("group")).toHaveCount(0);
});

test("a large run is verified only on request", async ({ page, startServer, dump }) => {
  const elementCount = 17 << 20;
  dump.writeTensor("Custom.Default_Custom-op0", "output.0", [elementCount], new Float32Array(elementCount));
  await (await startServer(dump.volumePath)).openRun("run");
  const line = getPropertyValue(page.getByRole("region", { name: "Analyses" }), "Verify");
  await line.getByRole("button", { name: "Start the verification" }).click();
  await expect(line).toContainText("Incomplete");
  await expect(page).toHaveURL(/\?verify=true$/);
});
