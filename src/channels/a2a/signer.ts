import { createECDH, createPrivateKey, hash, type JsonWebKey, type KeyObject, sign } from "node:crypto";
import type { Core } from "../../kernel/gate/core.ts";

interface SigningKey {
  secret: KeyObject;
  jwk: JsonWebKey & { kid: string };
}

/** The parts of a JWS, each in base64url. */
export interface Signed {
  protected: string;
  payload: string;
  signature: string;
}

/**
 * Signs cards and usage receipts. Its ES256 keys are derived from the server's key, so all replicas have the same ones
 * and they need no backup of their own.
 */
export class CardSigner {
  readonly #keys = new WeakMap<Buffer, SigningKey>();

  constructor(private readonly core: Core) {}

  keySet(): { keys: JsonWebKey[] } {
    return { keys: this.#inUse().map(({ jwk }) => jwk) };
  }

  signWithFirst(typ: string, text: string): Signed {
    return signed(this.#inUse()[0] as SigningKey, { typ }, text);
  }

  signWithEach(header: { typ: string; jku: string }, text: string): Signed[] {
    return this.#inUse().map((key) => signed(key, header, text));
  }

  #inUse(): SigningKey[] {
    const { config, keys } = this.core;
    const seeds = config.current.publishing.signingKeys.flatMap((number) => keys.accepted(`card key ${number}`));
    return seeds.map((seed) => {
      const key = this.#keys.get(seed) ?? keyFrom(seed);
      this.#keys.set(seed, key);
      return key;
    });
  }
}

function keyFrom(seed: Buffer): SigningKey {
  const curve = createECDH("prime256v1");
  curve.setPrivateKey(seed);
  const point = curve.getPublicKey();
  // RFC 7638 requires this order of fields for the thumbprint.
  const bare = { crv: "P-256", kty: "EC", x: point.toString("base64url", 1, 33), y: point.toString("base64url", 33) };
  return {
    secret: createPrivateKey({ key: { ...bare, d: seed.toString("base64url") }, format: "jwk" }),
    jwk: { ...bare, kid: hash("sha256", JSON.stringify(bare), "base64url"), alg: "ES256", use: "sig" },
  };
}

function signed({ secret, jwk }: SigningKey, more: object, text: string): Signed {
  const header = Buffer.from(JSON.stringify({ alg: "ES256", kid: jwk.kid, ...more })).toString("base64url");
  const payload = Buffer.from(text).toString("base64url");
  const signature = sign("sha256", Buffer.from(`${header}.${payload}`), { key: secret, dsaEncoding: "ieee-p1363" });
  return { protected: header, payload, signature: signature.toString("base64url") };
}
