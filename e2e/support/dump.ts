// Writes small dumps from the format specifications, independently of the readers.

import fs from "node:fs";
import path from "node:path";

/** Encodes a version 1 npy file, as NumPy writes it. */
export function encodeNpy(descr: string, shape: number[], data: ArrayBufferView): Buffer {
  const lengths = shape.map((length) => `${length}, `).join("");
  const fields = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${lengths}), }`;
  const header = Buffer.from(`\x93NUMPY\x01\x00..${fields}`.padEnd(127) + "\n", "latin1");
  header.writeUInt16LE(header.length - 10, 8);
  return Buffer.concat([header, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]);
}

/** Writes a volume with runs, by default one named `run`. Tensor timestamps increase in the order of writing. */
export class Writer {
  private runName = "run";
  private stepDirectory = "rank_0/Net/0/0";
  private timestampUs = 1_700_000_000_000_000;

  constructor(readonly volumePath: string) {
    fs.mkdirSync(volumePath, { recursive: true });
  }

  /** Writes `content` to a path relative to the run, and returns the absolute path. */
  writeFile(relativePath: string, content: string | Uint8Array): string {
    const file = path.join(this.volumePath, this.runName, relativePath);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
    return file;
  }

  /** Selects the run to which subsequent files are written. */
  selectRun(name: string): this {
    this.runName = name;
    return this;
  }

  /** Creates the directory for `rank` and `iteration`, to which subsequent tensors are written. */
  selectStep(rank: number, iteration: number): this {
    this.stepDirectory = `rank_${rank}/Net/0/${iteration}`;
    fs.mkdirSync(path.join(this.volumePath, this.runName, this.stepDirectory), { recursive: true });
    return this;
  }

  /** Writes the tensor `port` (such as `output.0`) of the operator `op` (`Add.Default_Add-op0`). */
  writeTensorFile(op: string, port: string, dtype: string, content: Uint8Array): string {
    this.timestampUs += 40;
    const name = `${op}.0.0.${this.timestampUs}.${port}.DefaultFormat.${dtype}.npy`;
    return this.writeFile(`${this.stepDirectory}/${name}`, content);
  }

  /** Writes a float32 tensor. */
  writeTensor(op: string, port: string, shape: number[], values: ArrayLike<number>): string {
    return this.writeTensorFile(op, port, "Float32", encodeNpy("<f4", shape, Float32Array.from(values)));
  }

  /** Writes one call of `op`, with float32 vectors for its inputs and its output. */
  writeCall(op: string, inputs: number[][], output: number[]): this {
    inputs.forEach((values, slot) => this.writeTensor(op, `input.${slot}`, [values.length], values));
    this.writeTensor(op, "output.0", [output.length], output);
    return this;
  }
}
