import fs from "node:fs";
import path from "node:path";
import { WORKSPACE_DIRECTORY } from "../support/server";
import { expect, expectAccessible, getPropertyValue, getTableRows, resolveSharedPath, test } from "../support/test";

/** Encodes a length-delimited protobuf field of fewer than 128 bytes. */
function encodeField(fieldNumber: number, bytes: number[]): number[] {
  return [(fieldNumber << 3) | 2, bytes.length, ...bytes];
}

test("an Ascend tensor is shown in host layout", async ({ page, startServer, dump }) => {
  // Host shape (1, 2, 1, 3), stored as NC1HWC0: channels come last, padded to 16.
  const deviceData = new Float32Array(3 * 16).fill(NaN);
  [1, 2, 3, 4, 5, 6].forEach((value, index) => (deviceData[(index % 3) * 16 + Math.floor(index / 3)] = value));
  const [float32, nc1hwc0, sizeOf192] = [
    [0x08, 1],
    [0x10, 3],
    [0x30, 0xc0, 0x01],
  ];
  const encodeShape = (fieldNumber: number, lengths: number[]): number[] =>
    encodeField(fieldNumber, encodeField(1, lengths));
  const output = [float32, nc1hwc0, encodeShape(3, [1, 1, 1, 3, 16]), sizeOf192, encodeShape(7, [1, 2, 1, 3])];
  const header = [...encodeField(1, [...Buffer.from("2.0")]), ...encodeField(3, output.flat())];
  const parts = [new BigUint64Array([BigInt(header.length)]), Uint8Array.from(header), deviceData];
  const container = Buffer.concat(parts.map((part) => Buffer.from(part.buffer)));
  dump.writeFile("rank_0/Net/0/0/Conv2D.Default_Conv2D-op1.3.7.1700000000000000", container);

  await (await startServer(dump.volumePath)).openTensor("run", "r0-i0");
  const values = page.getByRole("grid", { name: "Values of the slice" }).locator("tbody td");
  await expect(values).toHaveText(["1", "2", "3", "4", "5", "6"]);
  await expect(getPropertyValue(page.getByRole("main"), "Format")).toHaveText("NC1HWC0");
  await expect(getPropertyValue(page.getByRole("region", { name: "Statistics" }), "NaN")).toHaveText("0");
});

test("an msprobe statistics run has the tensor table, labelled as reported", async ({ page, startServer, dump }) => {
  const fixtures = path.join(WORKSPACE_DIRECTORY, "crates/dump-formats/tests/fixtures/msprobe");
  dump.writeFile("step0/rank0/dump.json", fs.readFileSync(path.join(fixtures, "dump.json")));
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?non_finite=true");
  await expect(page.getByText("Statistics reported by the dump")).toBeVisible();
  await getTableRows(page, "Tensors").filter({ hasText: "≥ 1" }).first().click();
  await expect(page.getByText("The dump holds only this tensor's statistics")).toBeVisible();
  await expect(page.getByRole("link", { name: "Download .npy" })).toHaveCount(0);
  await expectAccessible(page);
});

for (const run of ["mindspore-tensor-nan", "pytorch-tensor-nan"]) {
  test(`the msprobe run ${run} shows a NaN cell`, { tag: "@shared" }, async ({ page, startServer }) => {
    const server = await startServer(resolveSharedPath("dumps/msprobe"));
    await server.openTensor(run, "r0-i2", "sort=nan&descending=true");
    await page.getByRole("button", { name: "First NaN" }).click();
    await expect(page.getByLabel("Marked element")).toContainText("= NaN");
  });
}
