import { statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parse } from "dotenv";
import { readSecretFile, readText } from "./files.ts";

export type Environment = Record<string, string | undefined>;

const VARIABLE = /\$(\$?)\{(file:[^{}]+|\w+(?::?[-?=][^{}]*)?)\}/g;

export function envFileBeside(file: string): string {
  return join(dirname(file), ".env");
}

/** The paths that a configuration's text names as `${file:PATH}`. */
export function filesNamedIn(text: string): string[] {
  return [...text.matchAll(VARIABLE)].flatMap(([, escaped, name = ""]) =>
    !escaped && name.startsWith("file:") ? name.slice("file:".length) : [],
  );
}

/** Returns the text as a file must hold it, so that nothing in it is expanded. */
export function escapeVariables(text: string): string {
  return text.replace(VARIABLE, (whole) => `$${whole}`);
}

export function readEnvFile(besideFile: string): Environment {
  return parse(envText(besideFile));
}

/** The process's variables win over `.env`, except in an environment, which must not run with another's keys. */
export function variablesFor(file: string, env: Environment): Environment {
  const inEnvironment = basename(resolve(file, "../..")) === "environments";
  return inEnvironment ? { ...env, ...readEnvFile(file) } : { ...readEnvFile(file), ...env };
}

/** A folder of that name is usually a Python environment. */
function envText(besideFile: string): string {
  const file = envFileBeside(besideFile);
  return statSync(file, { throwIfNoEntry: false })?.isFile() ? readText(file) : "";
}

/** Collects the files and values that were read while variables were expanded. */
export interface Expanded {
  files: Set<string>;
  /** Each value, by what stood between its braces. */
  values: Map<string, string>;
}

/** Returns the function that expands one value of `file`. */
export function expanderFor(file: string, env: Environment, expanded: Expanded): (value: string) => string {
  const saved = envText(file);
  const values = new Map(Object.entries(variablesFor(file, env)));

  function contentOf(name: string): string {
    const path = resolve(dirname(file), name);
    expanded.files.add(path);
    return readSecretFile(path);
  }

  function variable(name: string): string {
    if (/\W/.test(name))
      throw new Error("A variable takes no default. Write ${NAME} and set it in .env, or $${...} for the text itself.");
    const value = values.get(name);
    if (!value) throw new Error(`\${${name}} is ${value === undefined ? "not set" : "empty"}. ${adviceFor(name)}`);
    // dotenv ends the value there, and a shell or Compose does not.
    if (env[name] !== value && saved.includes(`${name}=${value}#`))
      throw new Error(`${name} in .env has a # with no space before it. Put the value in quotes.`);
    return value;
  }

  function adviceFor(name: string): string {
    const meant = [...values.keys()].find((it) => it !== name && it.toLowerCase() === name.toLowerCase());
    return meant ? `Did you mean \${${meant}}?` : "Give it a value in the environment, or in a .env beside this file.";
  }

  return (value) =>
    value.replace(VARIABLE, (whole, escaped: string, name: string) => {
      if (escaped) return whole.slice(1);
      const text = name.startsWith("file:") ? contentOf(name.slice("file:".length)) : variable(name);
      expanded.values.set(name, text);
      return text;
    });
}
