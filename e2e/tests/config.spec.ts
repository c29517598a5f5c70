import fs from "node:fs";
import type { Locator, Page } from "@playwright/test";
import { expect, expectAccessible, getPropertyValue, test, waitForHistory } from "../support/test";

function buildConfig(overrides: Record<string, unknown>): string {
  const settings = {
    dump_mode: 0,
    path: "/dump",
    net_name: "Net",
    iteration: "all",
    input_output: 0,
    kernels: [],
    support_device: [0],
    ...overrides,
  };
  return JSON.stringify({ common_dump_settings: settings, e2e_dump_settings: { enable: true } }, null, 2);
}

function locatePanels(page: Page): Record<"editor" | "verdict" | "selection", Locator> {
  return {
    editor: page.getByRole("textbox", { name: "Dump config" }),
    verdict: page.getByRole("region", { name: "Verdict" }),
    selection: page.getByRole("region", { name: "What it selects" }),
  };
}

test("a config is validated for the selected device without a request", async ({ page, startServer }) => {
  const { editor, verdict } = locatePanels(page);
  await page.goto((await startServer()).url);
  await page.getByRole("link", { name: "Config", exact: true }).click();
  await expect(verdict).toContainText("MindSpore accepts this config on Ascend.");

  const requestedUrls: string[] = [];
  page.on("request", (request) => request.url().includes("config") && requestedUrls.push(request.url()));
  await editor.fill(buildConfig({ net_name: "网络", iteration: "0, 2", save_data: "full" }));
  await expect(verdict.getByRole("listitem")).toHaveText([
    /Error.*Line 5.*net_name/,
    /Error.*Line 6.*iteration.*no spaces or commas/,
    /Warning.*Did you mean "saved_data"/,
  ]);
  await expectAccessible(page);

  // The button selects its line, so typing replaces it.
  await verdict.getByRole("button", { name: "Line 6" }).press("Enter");
  await page.keyboard.type('"iteration": "0|2",');
  await expect(verdict.getByRole("listitem")).toHaveText([/net_name/, /save_data/]);

  await editor.fill(buildConfig({ saved_data: "statistic" }));
  await expect(verdict).toContainText("accepts this config on Ascend.");
  await page.getByRole("button", { name: "CPU" }).click();
  await expect(verdict).toContainText("refuses this config on CPU.");
  expect(requestedUrls).toEqual([]);
});

test("editing a stored config updates the selection counts, the URL and the download", async ({
  page,
  startServer,
}) => {
  const { editor, verdict, selection } = locatePanels(page);
  await (await startServer()).openRun("nan");
  const storedConfig = page.getByRole("region", { name: "Dump config" });
  await expect(getPropertyValue(storedConfig, "MindSpore")).toHaveText("2.7.1");
  await expect(getPropertyValue(storedConfig, "net_name")).toHaveText('"TinyGpt"');
  await storedConfig.getByRole("link", { name: "Open in the editor" }).click();
  await expect(editor).toHaveValue(/"TinyGpt"/);
  await expect(verdict).toContainText("on CPU.");
  await expect(getPropertyValue(selection, "Tensors")).toHaveText("1,344");

  const editedConfig = buildConfig({ dump_mode: 1, kernels: ["name-regex(.*/Exp-op0)", "Conv2D"], iteration: "1-2|9" });
  await editor.fill(editedConfig);
  await expect(page).toHaveURL(/Conv2D/);
  await page.reload();
  await expect(editor).toHaveValue(editedConfig);
  await expect(getPropertyValue(selection, "Iteration")).toHaveText("1-2");
  await expect(selection.getByRole("row").last()).toHaveText(/mlp-Mlp\/Exp-op0\s*4\s*3.0 KiB/);
  await expect(selection).toContainText('The kernels entry "Conv2D" matches nothing.');
  await expectAccessible(page);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download" }).click();
  expect(fs.readFileSync(await (await download).path(), "utf8")).toBe(editedConfig);

  await page.getByRole("button", { name: "Undo all changes" }).click();
  await expect(getPropertyValue(selection, "Tensors")).toHaveText("1,344");
  await waitForHistory(page);
  await page.goBack();
  await expect(editor).toHaveValue(editedConfig);

  await editor.fill(buildConfig({ iteration: "9" }));
  await expect(selection).toContainText("This selects nothing in nan, which has 0-3.");
  await editor.fill("{");
  await expect(selection).toContainText("The config has errors");
});

test("a long config survives a reload and a visit to another screen", async ({ page, startServer }) => {
  const { editor, selection } = locatePanels(page);
  await page.goto(`${(await startServer()).url}config?run=nan&text=${encodeURIComponent(buildConfig({}))}`);
  const kernels = Array.from({ length: 500 }, (_, index) => `Default/network-TinyGpt/mlp-Mlp/Exp-op${index}`);
  const longConfig = buildConfig({ dump_mode: 1, kernels });
  await editor.fill(longConfig);
  await expect(getPropertyValue(selection, "Operators")).toHaveText("1");
  await expect(selection).toContainText("And 494 more entries match nothing.");
  await expect(page).toHaveURL(/config#\?run=nan&text=/);
  await page.reload();
  await expect(editor).toHaveValue(longConfig);
  await page.getByRole("link", { name: "dumpscope" }).click();
  await page.getByRole("link", { name: "Config", exact: true }).click();
  await expect(editor).toHaveValue(longConfig);
});

test.describe("in Chinese", () => {
  test.use({ locale: "zh-CN" });

  test("validation messages are translated", async ({ page, startServer }) => {
    await page.goto(`${(await startServer()).url}config?text=${encodeURIComponent('{"a": 1,}')}`);
    await expect(page.getByRole("listitem")).toContainText("请删除最后一项后面的逗号");
  });
});
