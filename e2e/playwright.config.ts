import { defineConfig } from "@playwright/test";
import which from "which";

const BROWSER_COMMANDS = ["chromium", "chromium-browser", "google-chrome"];

const executablePath =
  process.env.CHROMIUM ?? BROWSER_COMMANDS.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
if (!executablePath) {
  throw new Error(
    "The browser tests need Chromium. Install it (`apt-get install chromium`), " +
      "or set CHROMIUM to the path of a Chromium or Chrome executable.",
  );
}

export default defineConfig({
  testDir: "tests",
  fullyParallel: true,
  forbidOnly: true,
  reporter: "list",
  // The binary under test is not optimised, and may share its cores with a build.
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: {
    viewport: { width: 1366, height: 768 },
    locale: "en-US",
    screenshot: "only-on-failure",
    launchOptions: { executablePath },
  },
});
