import fs from "node:fs";
import type { Locator, Page } from "@playwright/test";
import { encodeNpy } from "../support/dump";
import { expect, expectAccessible, getPropertyValue, getTableRows, test, waitForHistory, waitUntilIdle } from "../support/test";

const OP = "Add.Default_Add-op0";

const getSelectedElement = (page: Page): Locator => page.getByLabel("Marked element");
const getSliceField = (page: Page): Locator => page.getByRole("searchbox", { name: "Slice" });
const getValueGrid = (page: Page): Locator => page.getByRole("grid", { name: "Values of the slice" });
const getHeatMap = (page: Page): Locator => page.getByRole("img", { name: "Heat map of the slice" });
const getHistogram = (page: Page): Locator => page.getByRole("region", { name: "Histogram" });
const getBars = (page: Page): Locator => getHistogram(page).locator("svg rect");

test("a NaN element of a real run is selected, and restored from the URL", async ({ page, startServer }) => {
  await page.goto((await startServer()).url);
  await page.getByRole("link", { name: "nan", exact: true }).click();
  await page.getByRole("combobox", { name: "Iteration" }).selectOption("2");
  await page.getByLabel("Non-finite only").check();
  await expect(page.getByLabel("Rows")).toHaveText(/^\d+ of 336$/);
  await getTableRows(page, "Tensors")
    .filter({ hasText: /mlp › Div.*output\.0/ })
    .first()
    .click();

  await expect(getBars(page).first()).toBeVisible();
  await page.getByRole("button", { name: "First NaN" }).click();
  await expect(getSelectedElement(page)).toHaveText(/^\[[\d, ]+\] = NaN$/);
  await expect(getValueGrid(page).locator('[aria-selected="true"]')).toHaveText("NaN");
  const [element, plane] = [await getSelectedElement(page).innerText(), await getSliceField(page).inputValue()];

  await waitForHistory(page);
  await page.reload();
  await expect(getSelectedElement(page)).toHaveText(element);
  await expect(getSliceField(page)).toHaveValue(plane);
  await expect(getValueGrid(page).locator('[aria-selected="true"]')).toBeInViewport();
  await expect(getValueGrid(page).locator('[aria-selected="true"]')).toHaveText("NaN");
  await expectAccessible(page);
});

test("one NaN among millions of elements has a jump button, and is visible when downsampled", async ({
  page,
  startServer,
  dump,
}) => {
  const values = new Float32Array(8 * 149 * 149 * 32);
  values[((5 * 149 + 100) * 149 + 7) * 32 + 31] = NaN;
  dump.writeTensor(OP, "output.0", [8, 149, 149, 32], values);
  dump.writeTensor(OP, "output.1", [8 * 149, 149 * 32], values);
  const server = await startServer(dump.volumePath);
  await server.openTensor("run", "r0-i0");
  await page.getByRole("button", { name: "First NaN [5, 100, 7, 31]" }).click();
  await expect(getSliceField(page)).toHaveValue("5,100,:,:");
  await expect(getSelectedElement(page)).toHaveText("[5, 100, 7, 31] = NaN");

  await server.openTensor("run", "r0-i0", "descending=true");
  await expect(page.getByText("Cells with NaN: 1")).toBeVisible();
  await expect(getHeatMap(page).locator(".ring")).toHaveCount(1);
});

test("a large tensor shows a marked sample until its histogram arrives", async ({ page, startServer, dump }) => {
  const content = encodeNpy("<f4", [65, 1024, 1024], new Float32Array(1024 * 1024).fill(1));
  const path = dump.writeTensorFile(OP, "output.0", "Float32", content);
  fs.truncateSync(path, content.length + 64 * 1024 * 1024 * 4);
  // A debug build would take a minute to read the tensor.
  const histogram = { edges: [0.5, 1], counts: [1] };
  const json = { stats: {}, histograms: { linear: histogram, log: histogram, exponent: histogram }, landmarks: {} };
  const release = Promise.withResolvers<void>();
  await page.route(/\/distribution$/, (route) => release.promise.then(() => route.fulfill({ json })));
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  const note = getHistogram(page).getByText("A sample of 4,194,304 elements");
  await expect(note).toBeVisible({ timeout: 30_000 });
  await expect(getHistogram(page).getByText("Not in the bars")).toBeHidden();
  release.resolve();
  await expect(note).toBeHidden();
  await expect(getHistogram(page).getByText("Not in the bars")).toBeVisible();
});

test("sliders, the slice field, zoom and arrow keys change the slice and selection", async ({
  page,
  startServer,
  dump,
}) => {
  dump.writeTensor(OP, "output.0", [3, 40, 50], [...Array(6000).keys()]);
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  const firstCell = getValueGrid(page).locator("tbody td").first();
  await page.getByRole("slider", { name: "Axis 0" }).fill("2");
  await expect(firstCell).toHaveText("4000");

  await getSliceField(page).fill("1, 10:20, ::-1");
  await expect(firstCell).toHaveText("2549");
  await firstCell.click();
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowDown");
  await expect(getSelectedElement(page)).toHaveText("[1, 11, 48] = 2598.0");

  await page.getByRole("button", { name: "Fit" }).click();
  await page.getByRole("button", { name: "Zoom in" }).click();
  await expect(getSliceField(page)).toHaveValue("1,1:21,25:50");
  await waitUntilIdle(page);
  const { width, height } = (await getHeatMap(page).boundingBox()) ?? { width: 0, height: 0 };
  const [sourcePosition, targetPosition] = [
    { x: 2, y: 2 },
    { x: width * 0.18, y: height * 0.22 },
  ];
  await getHeatMap(page).dragTo(getHeatMap(page), { sourcePosition, targetPosition });
  await expect(getSliceField(page)).toHaveValue("1,1:6,25:30");

  await page.getByRole("combobox", { name: "Axes" }).selectOption("0 down, 2 across");
  await expect(getSliceField(page)).toHaveValue(":,3,:");
  await getSliceField(page).fill("7");
  await expect(page.getByText("Index 7 is out of range for axis 0, which has size 3.")).toBeVisible();
  await expect(getSelectedElement(page)).toHaveText("[1, 11, 48] = 2598.0");
});

test("transposing applies to the heat map and the value grid", async ({ page, startServer, dump }) => {
  dump.writeTensor(OP, "output.0", [2, 3], [0, NaN, 2, 10, 11, 12]);
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  await page.getByRole("checkbox", { name: "Transpose" }).check();
  await waitForHistory(page);
  await page.reload();
  await expect(getValueGrid(page).locator("tbody td")).toHaveText(["0", "10", "NaN", "11", "2", "12"]);
  await expect(getHeatMap(page).locator(".symbol")).toHaveAttribute("style", /top: 50%; left: 25%/);
  await getHeatMap(page).press("ArrowRight");
  await expect(page.getByText("[1, 0]  10")).toBeVisible();
  await getHeatMap(page).press("Enter");
  await expect(getSelectedElement(page)).toHaveText("[1, 0] = 10.0");
});

test("a histogram bins the finite values, and lists the non-finite counts", async ({ page, startServer, dump }) => {
  [
    [1, 2, 3],
    [1, NaN, Infinity],
    [NaN, NaN, NaN],
  ].forEach((values, iteration) => {
    dump.selectStep(0, iteration).writeCall(OP, [], values);
  });
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  await expect(getBars(page)).toHaveCount(3);
  await page.keyboard.press("]");
  await expect(getBars(page)).toHaveCount(1);
  await expect(getHistogram(page)).toContainText("NaN: 1+Inf: 1-Inf: 0");
  await page.keyboard.press("]");
  await expect(getHistogram(page).getByText("There is no finite value to count")).toBeVisible();
  await expect(getHistogram(page)).toContainText("NaN: 3");
});

test("bins by exponent show float16 overflow and underflow", async ({ page, startServer, dump }) => {
  dump.writeCall(OP, [], [1e-7, 1e-6, 1, 70_000]);
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  await page.getByRole("button", { name: "Exponent" }).click();
  await expect(getHistogram(page).locator("svg")).toContainText("f16 max");
  await expect(getPropertyValue(getHistogram(page), "As f16")).toHaveText("Overflows2 below the normal range");
  await expect(getPropertyValue(getHistogram(page), "As bf16")).toHaveText("In range");
  await expectAccessible(page);
});

test("non-finite, constant, extreme and scalar tensors show their exact values", async ({
  page,
  startServer,
  dump,
}) => {
  const limits = new Float64Array([-Number.MAX_VALUE, Number.MAX_VALUE]);
  const cases: [string, Buffer, string[]][] = [
    ["Float32", encodeNpy("<f4", [4], new Float32Array([NaN, Infinity, -Infinity, 1])), ["NaN", "Inf", "-Inf", "1"]],
    ["Float32", encodeNpy("<f4", [2, 2], new Float32Array([7, 7, 7, 7])), ["7", "7", "7", "7"]],
    ["Float64", encodeNpy("<f8", [2], limits), ["-1.798e308", "1.798e308"]],
    ["bfloat16", encodeNpy("<V2", [2], new Uint8Array([0x80, 0x3f, 0x00, 0x40])), ["1", "2"]],
    ["Float16", encodeNpy("<f2", [2], new Float32Array([1, 2])), ["1", "2"]],
    ["Int64", encodeNpy("<i8", [], new BigInt64Array([2n ** 63n - 1n])), ["9223372036854775807"]],
  ];
  cases.forEach(([dtype, file], iteration) =>
    dump.selectStep(0, iteration).writeTensorFile(OP, "output.0", dtype, file),
  );
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  for (const [, , values] of cases) {
    await expect(getValueGrid(page).locator("tbody td")).toHaveText(values);
    await expect(getBars(page).first()).toBeVisible();
    await expect(getHeatMap(page)).toHaveCount(values.length > 1 ? 1 : 0);
    await page.keyboard.press("]");
  }
});

test("the last element of a 12 GB tensor is shown before indexing completes", async ({ page, startServer, dump }) => {
  const file = dump.writeTensor(OP, "output.0", [1_000_000, 3000], []);
  fs.truncateSync(file, 128 + 12e9 - 4);
  fs.appendFileSync(file, Buffer.from(new Float32Array([7]).buffer));
  await page.goto((await startServer(dump.volumePath, "--memory", "256MiB")).url);
  await page.getByRole("link", { name: "run", exact: true }).click();
  await getTableRows(page, "Iterations").click();
  await getTableRows(page, "Tensors").click();
  await getSliceField(page).fill("-4:, -4:");
  await expect(getValueGrid(page).locator("tbody td").last()).toHaveText("7");
  fs.rmSync(file);
});

test("a name from mapping.csv is shown, found and downloaded", async ({ page, startServer, dump }) => {
  const name = `Default_${"block-Block_".repeat(24)}Add-op0`;
  const file = encodeNpy("<f4", [2], new Float32Array([1, 2]));
  dump.writeFile("rank_0/Net/0/0/12345.npy", file);
  dump.writeFile("rank_0/Net/0/0/mapping.csv", `12345.npy,Add.${name}.0.0.1.output.0.DefaultFormat.npy\n`);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?name=block+add-op0");
  await page.getByTitle(name).click();
  await expect(page.getByRole("heading", { level: 1 }).getByTitle(name)).toContainText("block.block › Add");
  await waitUntilIdle(page);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(1366);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download .npy" }).click();
  expect(fs.readFileSync(await (await download).path()).subarray(-8)).toEqual(file.subarray(-8));
});

test("a drag past the edge zooms to the edge, and a slider's box is clamped", async ({ page, startServer, dump }) => {
  dump.writeTensor(OP, "output.0", [3, 40, 50], [...Array(6000).keys()]);
  await page.setViewportSize({ width: 1366, height: 1200 });
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  const box = page.getByRole("spinbutton", { name: "Axis 0" });
  // The second value is clamped to the index that is already selected.
  for (const text of ["99", "100"]) {
    await box.fill(text);
    await expect(box).toHaveValue("2");
  }
  await expect(getSliceField(page)).toHaveValue("2,:,:");

  await waitUntilIdle(page);
  const { x, y, width, height } = (await getHeatMap(page).boundingBox()) ?? { x: 0, y: 0, width: 0, height: 0 };
  await page.mouse.move(x + width * 0.51, y + height * 0.51);
  await page.mouse.down();
  await page.mouse.move(x + width + 60, y - 60, { steps: 4 });
  await page.mouse.up();
  await expect(getSliceField(page)).toHaveValue("2,0:21,25:50");
});

test("the log histogram of log-uniform values has equal bars", async ({ page, startServer, dump }) => {
  const values = Array.from({ length: 100_000 }, (_, index) => 2 ** ((index / 100_000) * 8));
  dump.writeCall(OP, [], values);
  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  await getHistogram(page).getByRole("button", { name: "Log", exact: true }).click();
  await expect(getHistogram(page)).toContainText("Magnitude");
  const sizes = await getBars(page).evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().toJSON() as DOMRect));
  expect(sizes.length).toBeGreaterThan(8);
  for (const dimension of ["width", "height"] as const) {
    const lengths = sizes.slice(1, -1).map((size) => size[dimension]);
    expect(Math.max(...lengths) - Math.min(...lengths), dimension).toBeLessThanOrEqual(2);
  }
});
