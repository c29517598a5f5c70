import { expect, expectAccessible, getTableRows, test, waitUntilIdle } from "../support/test";

test("keyboard shortcuts open iterations, rows, search and help", async ({ page, startServer }) => {
  const server = await startServer();
  await server.openRun("nan", "r0-i1?op_type=Exp");
  const [title, rows] = [page.getByRole("heading", { level: 1 }), getTableRows(page, "Tensors")];
  await expect(rows).toHaveCount(2);
  await page.keyboard.press("]");
  await expect(page).toHaveURL(/r0-i2\?op_type=Exp$/);
  await expect(page.getByRole("combobox", { name: "Iteration" })).toHaveValue("2");

  await page.getByRole("grid", { name: "Tensors" }).focus();
  await page.keyboard.press("End");
  await page.keyboard.press("Enter");
  await expect(title).toHaveText(/mlp › Exp output\.0$/);

  await page.keyboard.press("/");
  await page.keyboard.type("mlp/div-op0");
  await expect(page.getByRole("listbox").getByRole("option").first()).toContainText("mlp › Div");
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await expect(title).toContainText("mlp › Div");

  await page.getByRole("link", { name: "Iteration", exact: true }).press("Enter");
  await expect(page).toHaveURL(/r0-i2\?op_type=Exp$/);

  await page.keyboard.press("?");
  await expect(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toBeVisible();
});

test("an unknown run, an unknown path and a stopped server each show an error", async ({
  page,
  startServer,
  expectedErrors,
}) => {
  expectedErrors.push(/Failed to load resource/);
  const server = await startServer();
  await page.goto(`${server.url}runs/gone`);
  await expect(page.getByRole("alert")).toContainText("The server has no run gone");
  await expectAccessible(page);
  await page.goto(`${server.url}nowhere`);
  await expect(page.getByRole("heading")).toHaveText("There is no such page");

  await server.stop();
  await page.getByRole("link", { name: "All runs" }).click();
  await expect(page.getByRole("main").getByRole("alert")).toContainText("Check that dumpscope is running");
});

test("a request that gets status 429 is retried", async ({ page, startServer, expectedErrors }) => {
  expectedErrors.push(/status of 429/);
  const server = await startServer();
  await page.route(/\/tile\?/, (route) => route.fulfill({ status: 429 }), { times: 1 });
  await server.openTensor("nan", "r0-i0");
  await expect(page.getByRole("img", { name: "Heat map of the slice" })).toBeVisible();
});

test("the selected theme persists after a reload", async ({ page, startServer }) => {
  await page.goto((await startServer()).url);
  await page.getByRole("button", { name: "Theme: follows the system" }).click();
  await page.getByRole("button", { name: "Theme: light" }).click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
});

test.describe("in a Chinese browser", () => {
  test.use({ locale: "zh-CN" });

  test("the dashboard is translated", async ({ page, startServer }) => {
    await (await startServer()).openRun("nan", "r0-i2");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Rank 0，迭代 2");
    await expect(page.getByRole("link", { name: "导出 CSV" })).toBeVisible();
    await expect(page.locator("html")).toHaveAttribute("lang", "zh-CN");
  });
});

test("chart axes follow the theme without being redrawn", async ({ page, startServer }) => {
  await (await startServer()).openRun("nan", "r0-i2");
  const plot = page.getByRole("group", { name: "Magnitude along execution order" });
  const axisTitle = plot.locator("text", { hasText: "Execution order" });
  await expect(axisTitle).toHaveCSS("fill", "rgb(89, 98, 111)");
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(axisTitle).toHaveCSS("fill", "rgb(155, 165, 179)");
});

test("Enter in the search opens a hit of the current text, however slow the response", async ({
  page,
  startServer,
}) => {
  await (await startServer()).openRun("nan", "r0-i2");
  await page.getByRole("button", { name: "Search operators" }).click();
  const input = page.getByRole("combobox", { name: "Search operators" });
  await input.fill("exp");
  await expect(page.getByRole("listbox").getByRole("option").first()).toContainText("Exp");
  const release = Promise.withResolvers<void>();
  await page.route(/\/search\?/, (route) => release.promise.then(() => route.continue()));
  await input.fill("softmax");
  await input.press("Enter");
  await expect(input).toBeVisible();
  release.resolve();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Softmax");
});

test("every search hit is reachable", async ({ page, startServer, dump }) => {
  for (let index = 0; index < 30; index++) dump.writeCall(`Add.Default_Add-op${index}`, [], [1]);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0");
  await page.getByRole("button", { name: "Search operators" }).click();
  const input = page.getByRole("combobox", { name: "Search operators" });
  await input.fill("add");
  await page.getByRole("button", { name: "Next page" }).click();
  await expect(page.getByRole("dialog")).toContainText("13–24 of 30");
  await input.press("PageDown");
  await input.press("PageDown");
  await input.press("Enter");
  await expect(page.getByRole("heading", { level: 1 }).getByTitle("Default_Add-op29")).toBeVisible();
});

test("the iteration, filters and scroll position persist across runs, iterations and tabs", async ({
  page,
  startServer,
}) => {
  await (await startServer()).openRun("nan", "r0-i1?io=output");
  const table = page.getByRole("grid", { name: "Tensors" });
  await expect(getTableRows(page, "Tensors").first()).toBeVisible();
  await table.evaluate((element) => element.scrollTo(0, 1400));
  const expectView = async (url: RegExp): Promise<void> => {
    await expect(page).toHaveURL(url);
    await waitUntilIdle(page);
    await expect(table).toHaveJSProperty("scrollTop", 1400);
    await expect(table.locator('[aria-rowindex="53"]')).toBeInViewport();
  };
  await expectView(/nan\/r0-i1\?io=output$/);
  await page.keyboard.press("]");
  await expectView(/nan\/r0-i2\?io=output$/);
  await page.getByRole("combobox", { name: "Run" }).selectOption("healthy");
  await expectView(/healthy\/r0-i2\?io=output$/);
  await page.getByRole("link", { name: "Overview" }).click();
  await page.getByRole("link", { name: "Iteration", exact: true }).click();
  await expectView(/healthy\/r0-i2\?io=output$/);

  await page.getByRole("button", { name: "Inputs" }).click();
  await expect(table).toHaveJSProperty("scrollTop", 0);
});
