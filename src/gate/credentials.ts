import type { Config } from "../config/schema.ts";

/** Shorter configured values, such as a local server's placeholder key, would match ordinary words. */
const SHORTEST_SECRET = 8;
const ORDINARY = /^[A-Z]?[a-z]{1,12}$/;

/** Formats with a fixed prefix, so that ordinary text does not match. One pass, on every tool result and reply. */
const formats = [
  /\bwr_[\w-]{43}/,
  /\bsk-(?:ant-|proj-|svcacct-|admin-)[\w-]{20,}|\bsk-[A-Za-z0-9]{32,}/,
  /\bgh[pousr]_[A-Za-z0-9]{36,}|\bgithub_pat_\w{60,}|\bglpat-[\w-]{20,}/,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  /\bAIza[\w-]{35}|\bya29\.[\w-]{40,}/,
  /\bxox[abeprs]-[A-Za-z0-9-]{20,}|hooks\.slack\.com\/services\/[\w/]{30,}/,
  /\b[rs]k_live_[A-Za-z0-9]{20,}|\bnpm_[A-Za-z0-9]{36}|\bhf_[A-Za-z0-9]{34}|\blin_api_[A-Za-z0-9]{32,}/,
  /\bSG\.[\w-]{22}\.[\w-]{43}/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!----)){0,16384}(?:-----END [A-Z ]{0,40}-----)?/,
].map((format) => format.source);

const patterns = new WeakMap<Config, RegExp>();

function patternFor(config: Config): RegExp {
  let pattern = patterns.get(config);
  if (!pattern) {
    pattern = new RegExp([...secretsOf(config).map(escapeRegExp), ...formats].join("|"), "g");
    patterns.set(config, pattern);
  }
  return pattern;
}

/** Longest first, so that a secret that holds another goes whole. A plain word would silence ordinary text. */
function secretsOf(config: Config): string[] {
  const telling = (secret: string): boolean => secret.length >= SHORTEST_SECRET && !ORDINARY.test(secret);
  return config.secrets.filter(telling).sort((a, b) => b.length - a.length);
}

function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

/** A configured secret, or text in the form of a well-known credential. */
export function holdsCredential(text: string, config: Config): boolean {
  return text.search(patternFor(config)) >= 0;
}

export function redact(text: string, config: Config): string {
  return text.replace(patternFor(config), "[redacted]");
}
