import fs from "node:fs";
import { expect, expectAccessible, getPropertyValue, getTableRows, resolveSharedPath, test, waitForHistory } from "../support/test";

test("a call links to its source line, consumers, backward calls and scope", async ({ page, startServer }) => {
  await (await startServer()).openTensor("nan", "r0-i2", "op_type=Exp&io=output");
  const call = page.getByRole("region", { name: "Call", exact: true });
  const ports = page.getByRole("region", { name: "Inputs and outputs" });
  await expect(call).toContainText(/train\.py:44\s*e = ops\.exp\(h\)/);
  await expect(getPropertyValue(ports, "From")).toContainText("h = self.up(x) * gain");
  await expect(getPropertyValue(ports, "To").getByRole("link")).toContainText(["Add", "Div", "Mul"]);
  await expectAccessible(page);

  const download = page.waitForEvent("download");
  await call.getByRole("link", { name: "Download .npz" }).click();
  expect(fs.readFileSync(await (await download).path(), "latin1")).toContain("output.0.npy");

  await getPropertyValue(call, "Backward calls").getByRole("link").click();
  await expect(getPropertyValue(call, "Phase")).toHaveText("Backward");
  await getPropertyValue(call, "Forward call").getByRole("link").click();
  await expect(getPropertyValue(call, "Type")).toHaveText("Exp");
  await getPropertyValue(call, "Scope").getByRole("link").click();
  await expect(page.getByRole("link", { name: "mlp-Mlp NaN" })).toHaveAttribute("aria-current", "true");
});

test("without a graph, a producer matched by identical values is marked as inferred", async ({
  page,
  startServer,
  dump,
}) => {
  dump
    .writeCall("Log.Log-op0", [[-1]], [NaN])
    .writeCall("Sqrt.Sqrt-op1", [[-2]], [NaN])
    .writeCall("Neg.Neg-op2", [[NaN]], [NaN]);
  const server = await startServer(dump.volumePath);
  await server.openTensor("run", "r0-i0", "op_type=Neg");
  const ports = page.getByRole("region", { name: "Inputs and outputs" });
  await expect(page.getByText("The dump has no source line for this call.")).toBeVisible();
  await expect(getPropertyValue(ports, "From")).toContainText(/Sqrt.*Guess/);
  await ports.getByText("Others that look the same: 1").click();
  await expect(ports.getByRole("link", { name: "Log" })).toBeVisible();
  await expectAccessible(page);
  await server.openRun("run", "r0-i0?structure=true");
  await expect(page.getByText("The names in this dump have no scopes.")).toBeVisible();
  await expect(page.getByRole("combobox", { name: "Layer" })).toBeHidden();
});

test("the scope tree and the structure filters restrict the table rows", async ({ page, startServer, dump }) => {
  dump.writeCall("Mul.Default_layers-CellList_0-Block_Mul-op0", [[1]], [2]);
  dump.writeCall("Exp.Default_layers-CellList_1-Block_Exp-op0", [[2]], [70]);
  dump.writeCall("Neg.Gradients_Default_layers-CellList_1-Block_Neg-op0", [[3]], [-3]);
  await (await startServer(dump.volumePath)).openRun("run", "r0-i0?io=output");
  const [rows, scopes] = [getTableRows(page, "Tensors"), page.getByRole("navigation", { name: "Scopes" })];
  await page.getByRole("button", { name: "Scopes and phases" }).click();
  const block = scopes.getByRole("link", { name: "1-Block" });
  await block.press("Enter");
  await expect(rows).toHaveText([/Exp/, /Neg/]);
  await expect(block).toBeFocused();
  await page.getByRole("combobox", { name: "Phase" }).selectOption("Backward");
  await waitForHistory(page);
  await page.reload();
  await expect(rows).toHaveText([/Neg/]);
  await expectAccessible(page);
  await page.getByRole("combobox", { name: "Phase" }).selectOption("All");
  await scopes.getByRole("link", { name: "All scopes" }).click();
  await page.getByRole("combobox", { name: "Gain" }).selectOption("≥ 10");
  await expect(rows).toHaveText([/Exp/]);
  await page.getByRole("button", { name: "Scopes and phases" }).click();
  await expect(scopes).toBeHidden();
});

test("an msprobe call shows its micro-step and its arguments", { tag: "@shared" }, async ({ page, startServer }) => {
  const server = await startServer(resolveSharedPath("dumps/msprobe/pipeline-nan"));
  await server.openRun("pipeline-nan", "r2-i1?op_type=send&io=input&structure=true");
  await page.getByRole("combobox", { name: "Micro-step" }).selectOption("1");
  await expect(getTableRows(page, "Tensors")).toHaveText([/send/]);
  await getTableRows(page, "Tensors").getByRole("link", { name: "send" }).click();
  const call = page.getByRole("region", { name: "Call", exact: true });
  await expect(call).toContainText("dist.send(");
  await expect(getPropertyValue(call, "input.1")).toHaveText("0");
});
