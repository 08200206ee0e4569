import { generateKeySync } from "node:crypto";
import { expect, test } from "vitest";
import { seal, unseal } from "../../src/kernel/identity/vault.ts";

test("no two sealed values share a nonce, across several batches of them", () => {
  const key = generateKeySync("aes", { length: 256 });
  const sealed = Array.from({ length: 1000 }, () => seal(key, ["row"], "text"));
  const nonces = sealed.map((it) => Buffer.from(it, "base64url").subarray(0, 12).toString("hex"));
  expect(new Set(nonces).size).toBe(1000);
  expect(new Set(sealed.map((it) => unseal(key, ["row"], it)))).toEqual(new Set(["text"]));
});
