// Playwright's `test` with the project's fixtures, and shared locators and assertions.

import { AxeBuilder } from "@axe-core/playwright";
import { type Locator, type Page, test as base, expect } from "@playwright/test";
import { Writer } from "./dump";
import { Server } from "./server";

export { expect };
export { resolveSharedPath } from "./server";

interface Fixtures {
  /** Runs `dumpscope serve` with `args` until the test ends. With no path it serves the demo. */
  startServer: (...args: string[]) => Promise<Server>;
  /** A writer for an initially empty volume. */
  dump: Writer;
  /** Any console error fails the test, unless it matches a pattern that the test pushes here. */
  expectedErrors: RegExp[];
}

export const test = base.extend<Fixtures>({
  expectedErrors: [
    async ({ page }, use) => {
      const [expected, errors]: [RegExp[], string[]] = [[], []];
      page.on("pageerror", (error) => errors.push(error.message));
      page.on("console", (message) => {
        if (message.type() === "error") errors.push(`${message.text()} ${message.location().url}`);
      });
      await use(expected);
      expect(errors.filter((text) => !expected.some((pattern) => pattern.test(text)))).toEqual([]);
    },
    { auto: true },
  ],
  startServer: async ({ page }, use, info) => {
    const servers: Server[] = [];
    await use(async (...args) => {
      const server = await Server.start(page, info.outputPath("index"), args);
      servers.push(server);
      return server;
    });
    // Stopping a server makes the page log a connection error.
    page.removeAllListeners("console").removeAllListeners("pageerror");
    await Promise.all(servers.map((server) => server.stop()));
  },
  dump: async ({}, use, info) => use(new Writer(info.outputPath("volume"))),
});

/** Waits until the screen is rendered and no request is pending. */
export async function waitUntilIdle(page: Page): Promise<void> {
  await expect(page.getByRole("main")).toBeVisible();
  await expect(page.locator('[aria-busy="true"]')).toHaveCount(0);
}

/** Fails if axe finds a violation, in the light theme or in the dark one. */
export async function expectAccessible(page: Page): Promise<void> {
  await waitUntilIdle(page);
  const contrastCheck = new AxeBuilder({ page }).withRules("color-contrast");
  for (const [colorScheme, axe] of [
    ["dark", contrastCheck],
    ["light", new AxeBuilder({ page })],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await axe.setLegacyMode().analyze();
    const descriptions = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    expect(descriptions, `violations in the ${colorScheme} theme`).toEqual([]);
  }
}

/** Locates the rendered body rows of the table whose accessible name is `name`. */
export function getTableRows(page: Page, name: string): Locator {
  return page.getByRole("grid", { name, exact: true }).getByRole("rowgroup").getByRole("row");
}

/** Locates the value of the property `label` in a description list of `panel`. */
export function getPropertyValue(panel: Locator, label: string): Locator {
  return panel.locator(`dt:text-is("${label}") + dd`);
}

/** Waits until the dashboard has written its route to the history, which it does within 100 ms. */
export async function waitForHistory(page: Page): Promise<void> {
  // A page runs timers of equal delay in the order in which they were set.
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 100)));
}
