// Runs the dumpscope binary as a server on a free port.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { createInterface } from "node:readline";
import { type Page, expect } from "@playwright/test";

export const WORKSPACE_DIRECTORY = path.resolve(import.meta.dirname, "../..");
export const BINARY_PATH = process.env.DUMPSCOPE_BINARY ?? path.join(WORKSPACE_DIRECTORY, "target/debug/dumpscope");

/** Resolves a path in the reference data next to the checkout. Tag a test that calls it `@shared`. */
export function resolveSharedPath(relativePath: string): string {
  return path.join(WORKSPACE_DIRECTORY, "../shared", relativePath);
}

interface RunSummary {
  id: string;
  name: string;
  folders: number;
  indexed_folders: number;
}

export class Server {
  private constructor(
    /** Ends in a slash. */
    readonly url: string,
    private child: ChildProcess,
    private readonly page: Page,
    private readonly indexDirectory: string,
  ) {}

  /** Runs `dumpscope serve` with `args`, and waits for its URL. */
  static async start(page: Page, indexDirectory: string, args: string[], port = "0"): Promise<Server> {
    const child = spawn(BINARY_PATH, ["serve", "--port", port, "--index-dir", indexDirectory, ...args]);
    let stderr = "";
    child.stderr.on("data", (text: Buffer) => (stderr += text.toString()));
    await once(child, "spawn");
    for await (const line of createInterface(child.stdout)) {
      const url = /http:\/\/[^/\s]+\/[^?\s]*/.exec(line);
      if (url) return new Server(url[0], child, page, indexDirectory);
    }
    throw new Error(`dumpscope did not start: ${stderr}`);
  }

  async stop(): Promise<void> {
    if (this.child.kill("SIGKILL")) await once(this.child, "exit");
  }

  /** Starts a stopped server again on the same port. */
  async restart(...args: string[]): Promise<void> {
    this.child = (await Server.start(this.page, this.indexDirectory, args, new URL(this.url).port)).child;
  }

  sendSignal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  /** Returns the JSON response of `route`, which is relative to `api/v1/`. */
  async getJson<T>(route: string): Promise<T> {
    const response = await this.page.request.get(`${this.url}api/v1/${route}`);
    await expect(response).toBeOK();
    return (await response.json()) as T;
  }

  /** Waits until the run named `name` is indexed, and returns its id. */
  async waitForRunId(name: string): Promise<string> {
    const findIndexedRunId = async (): Promise<string> => {
      const { runs } = await this.getJson<{ runs: RunSummary[] }>("runs");
      return runs.find((run) => run.name === name && run.indexed_folders === run.folders)?.id ?? "";
    };
    await expect.poll(findIndexedRunId, { message: `${name} is indexed`, timeout: 100_000 }).not.toBe("");
    return findIndexedRunId();
  }

  /** Opens the run named `name`. `subpath` selects a screen, such as `r0-i2?non_finite=true`. */
  async openRun(name: string, subpath = ""): Promise<void> {
    await this.page.goto(`${this.url}runs/${await this.waitForRunId(name)}${subpath && "/"}${subpath}`);
  }

  /** Opens the Tensor screen for the first tensor that matches the query `filter`, such as `name=Exp`. */
  async openTensor(name: string, step: string, filter = ""): Promise<void> {
    const route = `runs/${await this.waitForRunId(name)}/steps/${step}/tensors?limit=1&${filter}`;
    const { rows } = await this.getJson<{ rows: { items: { tensor_id: string }[] } }>(route);
    expect(rows.items, `a tensor matches ${filter}`).toHaveLength(1);
    await this.openRun(name, `${step}/${rows.items[0]?.tensor_id}`);
  }
}
