// The team server as docs/deployment.md sets it up: a token, and real nginx under a sub-path.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "@playwright/test";
import which from "which";
import { type Server, WORKSPACE_DIRECTORY } from "../support/server";
import { expect, expectAccessible, getTableRows, test as base } from "../support/test";

const TOKEN = "correct horse";

async function findFreePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

function buildServerArgs(volumePath: string, token = TOKEN): string[] {
  return [volumePath, "--base-path", "/dumpscope", "--token", token];
}

async function logIn(page: Page, token = TOKEN): Promise<void> {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

const test = base.extend<{ server: Server; proxyUrl: string }>({
  server: async ({ dump, startServer }, use) => {
    dump.writeCall("Add.Default_Add-op0", [[1]], [2]);
    await use(await startServer(...buildServerArgs(dump.volumePath)));
  },
  /** The URL under which nginx serves `dump`. */
  proxyUrl: async ({ page, server }, use, info) => {
    const nginxPath = which.sync("nginx", { path: `${process.env.PATH}:/usr/sbin`, nothrow: true });
    if (!nginxPath) throw new Error("This test needs nginx: run `apt-get install nginx-light`.");
    const deployedConfig = fs.readFileSync(path.join(WORKSPACE_DIRECTORY, "deploy/nginx.conf"), "utf8");
    const location = deployedConfig.replace("127.0.0.1:8642", new URL(server.url).host);
    const tempPathKinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    const [port, config] = [await findFreePort(), info.outputPath("nginx.conf")];
    fs.writeFileSync(
      config,
      `daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off;
        ${tempPathKinds.map((kind) => `${kind}_temp_path buffers;`).join(" ")}
        server { listen 127.0.0.1:${port}; ${location} }
      }`,
    );
    const nginx = spawn(nginxPath, ["-p", info.outputDir, "-c", config, "-e", "nginx.log"]);
    const proxyUrl = `http://127.0.0.1:${port}/dumpscope/`;
    try {
      await expect(async () => expect(await page.request.get(`${proxyUrl}healthz`)).toBeOK()).toPass();
      await use(proxyUrl);
    } finally {
      page.removeAllListeners("console").removeAllListeners("pageerror");
      nginx.kill();
    }
  },
});

test("a deep link survives the login, and live updates pass through the proxy", async ({
  dump,
  expectedErrors,
  page,
  proxyUrl,
}) => {
  const link = `${proxyUrl}runs/run/r0-i0?io=output`;
  await page.goto(link);
  await expectAccessible(page);
  await expect(page.getByRole("alert")).toBeHidden();
  expectedErrors.push(/401.*\/dumpscope\/login/);
  await logIn(page, "wrong");
  await expect(page.getByRole("alert")).toHaveText("That is not this server’s token.");
  await logIn(page);

  await expect(page).toHaveURL(link);
  const rows = getTableRows(page, "Tensors");
  await expect(rows).toHaveCount(1);
  dump.writeCall("Log.Default_Log-op0", [[-1]], [NaN]);
  await expect(rows).toHaveCount(2);

  await page.getByRole("link", { name: "dumpscope" }).click();
  await expect(page).toHaveURL(proxyUrl);
  expect(await page.evaluate(() => document.cookie)).toBe("");

  expectedErrors.push(/401.*\/dumpscope\//);
  await page.context().clearCookies();
  dump.selectStep(0, 1).writeCall("Add.Default_Add-op0", [], [1]);
  await expect(page.getByLabel("Token")).toBeVisible();
});

test("a server that stops for 10 s is reported, and the page then shows the NaN that arrived", async ({
  dump,
  expectedErrors,
  page,
  proxyUrl,
  server,
}) => {
  expectedErrors.push(/Failed to load resource/);
  await page.goto(`${proxyUrl}runs/run?token=${TOKEN}`);
  const verdict = page.getByRole("region", { name: "Verdict" });
  await expect(verdict).toContainText("No NaN or Inf reaches the loss or weights");

  await server.stop();
  const notice = page.getByRole("alert").filter({ hasText: "Disconnected from the server" });
  await expect(notice).toBeVisible();
  dump.selectStep(0, 1).writeCall("Add.Default_Add-op0", [[1]], [NaN]);
  await sleep(10_000);
  await expect(notice).toBeVisible();

  await server.restart(...buildServerArgs(dump.volumePath));
  await expect(verdict).toContainText("Born in Add · Rank 0, iteration 1");
  await expect(notice).toBeHidden();
});

test("logging in again after a change of the token or a logout restores the view", async ({
  dump,
  expectedErrors,
  page,
  proxyUrl,
  server,
}) => {
  expectedErrors.push(/Failed to load resource/);
  const link = `${proxyUrl}runs/run/r0-i0?io=output`;
  await page.goto(`${link}&token=${TOKEN}`);
  await expect(getTableRows(page, "Tensors")).toHaveCount(1);
  await server.stop();
  await server.restart(...buildServerArgs(dump.volumePath, "new token"));
  await logIn(page, "new token");
  await expect(getTableRows(page, "Tensors")).toHaveCount(1);
  await expect(page).toHaveURL(link);

  await page.getByRole("button", { name: "Log out" }).click();
  await expect(page.getByLabel("Token")).toBeVisible();
  await page.goto(link);
  await expect(page.getByLabel("Token")).toBeVisible();
});

for (const separator of ["?", "#?"]) {
  test(`a long config after "${separator}" opens after the login`, async ({ expectedErrors, page, proxyUrl }) => {
    expectedErrors.push(/401/);
    const text = '{ "a": 1 }\n'.repeat(210);
    await page.goto(`${proxyUrl}config${separator}${new URLSearchParams({ text }).toString()}`);
    await logIn(page);
    await expect(page.getByRole("textbox", { name: "Dump config" })).toHaveValue(text);
  });
}

test("HTML in an operator name is escaped behind the proxy", async ({ dump, page, proxyUrl }) => {
  const name = "<img src=x onerror=alert(1)>";
  dump.writeCall(`Evil.${name}`, [], [NaN]);
  await page.goto(`${proxyUrl}runs/run/r0-i0?token=${TOKEN}`);
  await expect(page).toHaveURL(`${proxyUrl}runs/run/r0-i0`);
  await getTableRows(page, "Tensors").getByRole("link", { name }).click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText(name);
  await expect(page.locator('img[src="x"]')).toHaveCount(0);
});

test.describe("in Chinese", () => {
  test.use({ locale: "zh-CN" });

  test("the login page is translated", async ({ page, proxyUrl }) => {
    await page.goto(proxyUrl);
    await page.getByLabel("令牌").fill(TOKEN);
    await page.getByRole("button", { name: "登录" }).click();
    await expect(page.getByRole("heading", { name: "运行" })).toBeVisible();
    await expect(page).toHaveURL(proxyUrl);
  });
});
