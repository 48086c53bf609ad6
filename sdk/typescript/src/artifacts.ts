// The bytes of an artifact, checked against its hash.

import { createHash } from "node:crypto";
import type { Artifact } from "../types.js";
import { type Connection, collect, pathOf } from "./connection.js";
import { ProvostError } from "./errors.js";

export async function downloadArtifact<T>(
  connection: Connection,
  id: string,
  take: (blocks: AsyncIterable<Buffer>) => Promise<T>,
): Promise<T> {
  const artifact = await connection.get<Artifact>(pathOf("artifacts", id));
  let digest = createHash("sha256");
  async function* hashing(blocks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    digest = createHash("sha256");
    for await (const block of blocks) {
      digest.update(block);
      yield block;
    }
  }
  const request = { method: "GET", path: pathOf("artifacts", id, "/content") };
  const taken = await connection.consume(request, (blocks) => take(hashing(blocks)));
  if (`sha256:${digest.digest("hex")}` !== artifact.content_hash) {
    throw new ProvostError(`the bytes received for ${id} do not have its hash`);
  }
  return taken;
}

export function readArtifact(connection: Connection, id: string): Promise<Buffer> {
  return downloadArtifact(connection, id, collect);
}
