import fs from "node:fs";
import { type Writer, encodeNpy } from "../support/dump";
import { expect, expectAccessible, getTableRows, test, waitForHistory } from "../support/test";

function writeThreeCalls(dump: Writer): void {
  dump.writeCall("Mul.Default_mlp_Mul-op0", [[2]], [40]);
  dump.writeCall("Exp.Default_mlp_Exp-op0", [[500]], [Infinity, 1]);
  dump.writeCall("Add.Default_head_Add-op0", [[-7]], [3]);
}

test("a column sorts in both directions, and the order persists after a reload", async ({
  page,
  startServer,
  dump,
}) => {
  writeThreeCalls(dump);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?io=output");
  const [rows, maxHeader] = [getTableRows(page, "Tensors"), page.getByRole("columnheader", { name: "Max" })];
  await expect(rows).toContainText(["Mul", "Exp", "Add"]);
  await expect(page.getByText("Statistics computed from the values")).toBeVisible();
  await maxHeader.getByRole("button").click();
  await expect(rows).toContainText(["Mul", "Add", "Exp"]);
  await maxHeader.getByRole("button").click();
  await waitForHistory(page);
  await page.reload();
  await expect(rows).toContainText(["Exp", "Add", "Mul"]);
  await expect(maxHeader).toHaveAttribute("aria-sort", "ascending");
  await expectAccessible(page);
});

test("off-screen columns are rendered after horizontal scrolling", async ({ page, startServer, dump }) => {
  writeThreeCalls(dump);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  const cells = getTableRows(page, "Tensors").first().getByRole("gridcell");
  await cells.first().hover();
  await page.mouse.wheel(2000, 0);
  await expect(cells.last()).toHaveText("Computed");
  await expect(cells.last()).toBeInViewport();
  await expect(cells.getByRole("link")).toBeInViewport();
});

test("filters combine, and the CSV export contains the filtered rows", async ({ page, startServer, dump }) => {
  writeThreeCalls(dump);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  const [rowCount, nameFilter] = [page.getByLabel("Rows"), page.getByLabel("Filter by name")];
  await nameFilter.fill("MLP");
  await expect(rowCount).toHaveText("4 of 6");
  await page.getByRole("combobox", { name: "Type" }).selectOption("Add");
  await expect(page.getByText("No tensor matches")).toBeVisible();
  await waitForHistory(page);
  await page.goBack();
  await page.getByLabel("Regex").check();
  await nameFilter.fill("(exp|add)-op\\d$");
  await page.getByRole("button", { name: "Inputs" }).click();
  await expect(getTableRows(page, "Tensors")).toHaveText([/Exp.*input/, /Add.*input/]);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Export CSV" }).click();
  const lines = fs
    .readFileSync(await (await download).path(), "utf8")
    .trim()
    .split("\n");
  expect(lines.slice(1)).toEqual([
    expect.stringMatching(/Default_mlp_Exp-op0.*,500/),
    expect.stringMatching(/Default_head_Add-op0.*,-7/),
  ]);
});

test("an invalid regex shows an error until it is corrected", async ({ page, startServer, dump, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  writeThreeCalls(dump);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?regex=true");
  await page.getByLabel("Filter by name").fill("(exp");
  await expect(page.getByRole("alert")).toContainText("unclosed group");
  await page.keyboard.type(")");
  await expect(getTableRows(page, "Tensors")).toHaveCount(2);
});

test("HTML in an operator name is escaped in the table and the plot", async ({ page, startServer, dump }) => {
  const name = "<img src=x onerror=alert(1)>";
  dump.writeCall(`Add.${name}`, [], [1]);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  const plot = page.getByRole("group", { name: "Magnitude along execution order" });
  await expect(getTableRows(page, "Tensors")).toContainText(name);
  await plot.hover();
  await expect(plot).toContainText(name);
  await expect(page.getByRole("main").locator("img")).toHaveCount(0);
});

test("a click on a NaN in the plot scrolls the table to it", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan", "r0-i2");
  const plot = page.getByRole("group", { name: "Magnitude along execution order" });
  await plot.locator('path[color="var(--nan)"]').click({ force: true, position: { x: 3, y: 3 } });
  const selectedRow = page.getByRole("row", { selected: true });
  await expect(selectedRow).toContainText("mlp › Div");
  await expect(selectedRow).toBeInViewport();
  await expectAccessible(page);
});

test("a table of a million rows scrolls to the last row, and sorts", async ({ page, startServer, dump }) => {
  test.slow();
  const header = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape";
  const formatRow = (_: unknown, index: number): string => {
    const [call, max] = [Math.floor(index / 10), index === 654_321 ? 777 : 1];
    return `Add,Add-op${call},0,0,${call + 1},output,${index % 10},4,float32,"(1)",${max},0,\n`;
  };
  const lines = Array.from({ length: 1_000_000 }, formatRow).join("");
  dump.writeFile("rank_0/Net/0/0/statistic.csv", `${header},Max Value,Min Value\n${lines}`);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  const [table, rows] = [page.getByRole("grid", { name: "Tensors" }), getTableRows(page, "Tensors")];
  // An unoptimised server needs more than the default timeout to load a million rows.
  await expect(page.getByLabel("Rows")).toHaveText("1,000,000", { timeout: 120_000 });
  await expect(page.getByText("Statistics reported by the dump")).toBeVisible();

  await table.evaluate((element) => element.scrollTo(0, element.scrollHeight));
  await expect(rows.last()).toContainText(/999,999.*Add.*output\.9/);
  await expect(rows.last()).toBeInViewport({ ratio: 0.5 });
  expect(await rows.count()).toBeLessThan(40);

  await page.getByRole("columnheader", { name: "Max" }).getByRole("button").click();
  await expect(rows.first()).toContainText(/654,321.*777/);
});

test("no number or shape is truncated, even in a column that was made narrow", async ({ page, startServer, dump }) => {
  const extremes = encodeNpy("<f8", [2], new Float64Array([-6.218e-100, Number.MAX_VALUE]));
  dump.writeTensorFile("Add.Default_Add-op0", "output.0", "Float64", extremes);
  dump.writeTensor("Add.Default_Add-op1", "output.0", [10, 100, 100, 10], new Float32Array(1e6).fill(-6.218e-10));
  await page.setViewportSize({ width: 1500, height: 768 });
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  const rows = getTableRows(page, "Tensors");
  await expect(rows).toContainText([/-6\.218e-100.*1\.798e308/, /\[10, 100, 100, 10\].*-6\.218e-10/]);
  const listTruncatedCells = (): Promise<string[]> =>
    rows.getByRole("gridcell").evaluateAll((cells) => {
      const isTruncated = (cell: Element): boolean => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getBoundingClientRect().right > cell.getBoundingClientRect().right - 5;
      };
      return cells.filter(isTruncated).map((cell) => cell.textContent);
    });
  await expect.poll(listTruncatedCells).toEqual([]);

  const header = page.getByRole("columnheader", { name: "Shape" });
  const getWidth = async (): Promise<number> => (await header.boundingBox())?.width ?? 0;
  const dragHandle = async (distance: number): Promise<void> => {
    const { x, y } = (await header.locator(".resize-handle").boundingBox()) ?? { x: 0, y: 0 };
    await page.mouse.move(x + 3, y + 10);
    await page.mouse.down();
    await page.mouse.move(x + 3 + distance, y + 10, { steps: 4 });
    await page.mouse.up();
  };
  const initialWidth = await getWidth();
  await dragHandle(60);
  await expect.poll(getWidth).toBe(initialWidth + 60);
  await header.getByRole("button").press("Shift+ArrowLeft");
  await expect.poll(getWidth).toBe(initialWidth + 40);
  await dragHandle(-150);
  await expect.poll(listTruncatedCells).toEqual([]);
  await expect(header).not.toHaveAttribute("aria-sort");
});

test("a filter whose control is hidden is shown, and can be cleared", async ({ page, startServer, dump }) => {
  writeThreeCalls(dump);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?graph=7&scope=a/b&layer=2&structure=false");
  await expect(page.getByText("No tensor matches")).toBeVisible();
  await expectAccessible(page);
  for (const filter of ["Graph: 7", "Scope: a/b", "Layer: 2"]) {
    await page.getByRole("button", { name: `Clear the filter ${filter}` }).click();
  }
  await expect(page.getByLabel("Rows")).toHaveText("6");
});

test("a reported row with an infinite maximum is plotted only as Inf", async ({ page, startServer, dump }) => {
  const header = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value";
  dump.writeFile("rank_0/Net/0/0/statistic.csv", `${header}\nExp,Exp-op0,0,0,1,output,0,8,float32,"(2)",inf,0,\n`);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  const markers = page.getByRole("group", { name: "Magnitude along execution order" }).locator(".markers path");
  await expect(markers).toHaveCount(1);
  await expect(markers).toHaveAttribute("color", "var(--inf)");
});
