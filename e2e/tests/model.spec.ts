import type { Locator, Page } from "@playwright/test";
import type { Writer } from "../support/dump";
import { expect, expectAccessible, resolveSharedPath, test, waitUntilIdle } from "../support/test";

function getNode(page: Page, name: string | RegExp): Locator {
  return page.getByRole("treeitem", { name });
}

function getSelectedNode(page: Page): Locator {
  return page.getByRole("treeitem", { selected: true });
}

/** Writes 12 layers of `Mul` and `Sqrt`. Layer 7 takes the root of a negative number. */
function writeLayers(dump: Writer): void {
  let value = [4, 9];
  for (let layer = 0; layer < 12; layer++) {
    const scope = `Default_network-Net_layers-CellList_${layer}-Block`;
    const factor = [layer + 2, layer === 7 ? -1 : 2];
    const product = value.map((element, index) => Math.fround(element * (factor[index] ?? 0)));
    dump.writeCall(`Mul.${scope}_Mul-op0`, [value, factor], product);
    value = product.map((element) => Math.fround(Math.sqrt(element)));
    dump.writeCall(`Sqrt.${scope}_Sqrt-op0`, [product], value);
  }
}

test("the faulty call is one click from the verdict, and its tensor another", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan", "diagnosis");
  await page.getByRole("region", { name: "Verdict" }).getByRole("link", { name: "Show in the model" }).click();
  await expect(getSelectedNode(page)).toHaveAccessibleName(/^Exp.*Inf starts$/);
  await expect(getSelectedNode(page)).toBeInViewport();
  await expect(page.locator(".operator.on-path b").last()).toHaveText("ReduceMean");
  await expect(page.locator(".diagram .edge.on-path").first()).toBeVisible();
  const selection = page.getByRole("region", { name: "Selection" });
  await expect(selection).toContainText("train.py:44");
  await expectAccessible(page);

  await selection.getByRole("link", { name: "Open the tensor" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(/mlp › Exp\s+output\.0/);
  await page.getByRole("link", { name: "Show in the model" }).click();
  await expect(getSelectedNode(page)).toHaveAccessibleName(/^Exp/);
});

test("a comparison is coloured by error, with its unmatched call", async ({ page, startServer }) => {
  await (await startServer()).openRun("perturbed", "compare?reference=healthy");
  await page.getByRole("region", { name: "Verdict" }).getByRole("link", { name: "Show in the model" }).click();
  await expect(getSelectedNode(page)).toHaveAccessibleName(/^norm, LayerNorm.*Diverges/);
  await expect(getNode(page, /^Gather/)).toHaveAccessibleName(/Identical$/);
  await expect(getNode(page, /^head/)).toHaveAccessibleName(/Carried \d/);
  const getFill = (node: Locator): Promise<string> =>
    node.evaluate((element) => getComputedStyle(element).backgroundColor);
  const nodes = [getSelectedNode(page), getNode(page, /^Gather/), getNode(page, /^head/)];
  expect(new Set(await Promise.all(nodes.map(getFill))).size).toBe(3);
  await expect(page.getByRole("list", { name: "Legend" })).toContainText("Relative error");
  await expectAccessible(page);

  await page.keyboard.press("]");
  await expect(getNode(page, /^Add.*No counterpart$/)).toHaveCount(1);
  await page.getByLabel("Reference", { exact: true }).selectOption({ label: "None" });
  await expect(page.getByRole("region", { name: "Diagram" })).toContainText("Choose a reference");
  await page.getByRole("button", { name: "Magnitude" }).click();
  await expect(page.getByRole("list", { name: "Legend" })).toContainText("Largest magnitude");
  await expectAccessible(page);
});

test("a mismatch and a violation open their calls", async ({ page, dump, startServer }) => {
  dump.writeCall("Mul.Default_Mul-op0", [[1, 2], [4, 5]], [4, 10]);
  dump.writeCall("Sqrt.Default_Sqrt-op0", [[4, 10]], [2, 7]);
  writeLayers(dump.selectRun("layers"));
  const server = await startServer(dump.volumePath);
  await server.openRun("run", "verify");
  await page.getByRole("link", { name: "Show in the model" }).click();
  await expect(getSelectedNode(page)).toHaveAccessibleName(/^Sqrt.*Mismatch$/);
  await expect(getNode(page, /^Mul/)).toHaveAccessibleName(/Verified$/);
  await expectAccessible(page);

  await server.openRun("layers");
  await page.locator(".violations").getByRole("link", { name: "Show in the model" }).first().click();
  await expect(page.getByRole("region", { name: "Selection" })).toContainText("layers.7 › Sqrt");
});

test("folded layers show the one at fault, and the keys reach every call", async ({ page, dump, startServer }) => {
  writeLayers(dump);
  await (await startServer(dump.volumePath)).openRun("run", "model");
  const layers = getNode(page, /^layers, Block × 12/);
  await expect(layers.locator(".origin")).toHaveAttribute("data-label", "7");
  await expect(layers.locator("[aria-current]")).toHaveAttribute("data-label", "7");
  await expect(page.locator(".diagram .edge.fingerprint")).toHaveCount(1);

  await layers.locator('[data-label="2"]').click();
  await expect(getNode(page, /^Sqrt/)).toHaveAccessibleName(/Finite$/);
  await page.keyboard.press("ArrowLeft");
  await expect(layers).toHaveAttribute("aria-expanded", "false");
  await expect(layers.locator(".origin")).toHaveAttribute("data-label", "7");
  await expectAccessible(page);

  await page.keyboard.press("ArrowRight");
  await expect(layers).toHaveAttribute("aria-expanded", "true");
  await page.keyboard.press("PageDown");
  await expect(layers.locator("[aria-current]")).toHaveAttribute("data-label", "3");
  await page.keyboard.press("End");
  await expect(page.getByRole("region", { name: "Selection" })).toContainText("layers.3 › Sqrt");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toContainText("layers.3 › Sqrt");
});

test("search, open scopes, pan and zoom survive a reload", async ({ page, startServer }) => {
  await (await startServer()).openRun("healthy", "model/r0-i1");
  await getNode(page, /^Backward/).click();
  await page.getByLabel("Find a module, an operator or a line").fill("attn softmax");
  await page.getByRole("list", { name: "Matching calls" }).getByRole("link").first().click();
  await expect(getSelectedNode(page)).toHaveAccessibleName(/^Softmax/);
  await waitUntilIdle(page);

  const softmax = getNode(page, /^Softmax,/);
  const getBounds = async (): Promise<{ x: number; y: number; width: number }> =>
    (await softmax.boundingBox()) ?? { x: NaN, y: NaN, width: NaN };
  const initial = await getBounds();
  await page.mouse.move(40, 400);
  await page.mouse.down();
  await page.mouse.move(70, 350, { steps: 2 });
  await page.mouse.up();
  await expect.poll(async () => Math.round((await getBounds()).y - initial.y)).toBe(-50);
  const minimap = page.locator(".minimap");
  await minimap.click({ position: { x: 10, y: 10 } });
  await expect.poll(async () => (await getBounds()).y).toBeGreaterThan(initial.y);
  await page.getByRole("button", { name: "Zoom in" }).click();
  await expect.poll(async () => (await getBounds()).width / initial.width).toBeCloseTo(1.25);

  const moved = await getBounds();
  await expect(async () => {
    const copy = await page.context().newPage();
    await copy.goto(page.url());
    expect((await getNode(copy, /^Softmax,/).boundingBox())?.y).toBeCloseTo(moved.y, -1);
    await expect(getSelectedNode(copy)).toHaveAccessibleName(/^Softmax/);
    await expect(getNode(copy, /^Backward/)).toHaveAttribute("aria-expanded", "true");
    await expect(copy.getByRole("searchbox")).toHaveValue("attn softmax");
  }).toPass({ timeout: 40_000 });
  await page.getByRole("button", { name: "Fit" }).click();
  await expect(minimap).toBeHidden();
});

test("the trips of a loop fold into one row @shared", async ({ page, startServer }) => {
  const server = await startServer(resolveSharedPath("dumps/control-flow-nan"));
  await server.openRun("control-flow-nan", "diagnosis");
  await page.getByRole("link", { name: "Show in the model" }).click();
  await expect(getNode(page, /^Loop, × 4/).locator("[aria-current]")).toHaveAttribute("data-label", "3");
  await expect(getSelectedNode(page)).toHaveAccessibleName(/^Sqrt.*NaN starts$/);
  await expect(page.getByRole("list", { name: "Legend" })).toContainText("Guess");
});

test.describe("in Chinese", () => {
  test.use({ locale: "zh-CN" });

  test("the diagram is translated", async ({ page, startServer }) => {
    await (await startServer()).openRun("nan", "model/r0-i2");
    await page.getByRole("link", { name: "转到最严重的调用" }).click();
    await expect(getSelectedNode(page)).toHaveAccessibleName(/Inf 起点$/);
    await expectAccessible(page);
  });
});
