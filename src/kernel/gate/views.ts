import type { Clock } from "../clock.ts";
import type { LiveConfig } from "../config/live.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import type { Keys } from "../identity/keys.ts";
import type { Store } from "../store/store.ts";
import { type Caller, ceilingOf, inPerson } from "./caller.ts";
import type { Call, Capability, JsonSchema } from "./capability.ts";
import type { Catalog } from "./catalog.ts";
import { grantableBy, grantableRules, grantKeys, liveGrants } from "./grants.ts";
import { withoutBound } from "./input.ts";
import { type EffectivePermissions, effectivePermissions, mayUseServer, rulesForAsker } from "./policy.ts";

const MAX_CACHED_VIEWS = 1000;

export interface CatalogEntry {
  capability: Capability;
  /** The schema of its input, without the bound arguments. */
  schema: JsonSchema;
  /** Some or all of its calls need an approval. */
  asks: boolean;
}

/** The catalog as one caller sees it. */
export interface CatalogView {
  entries: CatalogEntry[];
  /** The tool servers that the caller's rules name, and that cannot be used now. */
  outages: { server: string; reason: string }[];
}

export interface ResolvedCapability {
  capability: Capability;
  permissions: EffectivePermissions;
  /** Fetches bound arguments from outside the server. Only a call that is really being made may use it. */
  bindInputs?(call: Pick<Call, "signal" | "turn">): Promise<ResolvedCapability>;
}

/** Lets a feature add capabilities to one caller's catalog, or change those that are there, at the time of a call. */
export interface CatalogOverlay {
  /** Returns whether it affects this capability for this caller or, with no name, any. It runs on every call. */
  covers(caller: Caller, name?: string): boolean;
  /** Returns the caller's view, given the one that it would have without this overlay. */
  view(caller: Caller, shared: CatalogView): Promise<CatalogView>;
  /** Finds a capability that it covers. `inCatalog` finds it as it is without any overlay. */
  find(caller: Caller, name: string, inCatalog: () => Promise<ResolvedCapability>): Promise<ResolvedCapability>;
}

/** Shows each caller its own catalog. What a caller may not have is absent, and what is down says why. */
export class CatalogViews {
  readonly #cache = new Map<string, CatalogView>();

  constructor(
    private readonly parts: { catalog: Catalog; config: LiveConfig; store: Store; keys: Keys; clock: Clock },
    private readonly overlays: CatalogOverlay[],
  ) {
    parts.catalog.on("change", () => this.#cache.clear());
    parts.config.onChange(() => this.#cache.clear());
  }

  async of(caller: Caller): Promise<CatalogView> {
    await this.#waitForServers(caller, () => true);
    const { principal, job } = caller;
    const granted =
      grantableBy(principal, this.parts.config.current).length > 0 ? await this.#grantedNames(caller) : [];
    const config = this.parts.config.current;
    const who = principal.kind === "person" ? `person ${principal.admin}` : principal.id;
    const own = rulesForAsker(caller, config);
    const key = [who, inPerson(caller), ceilingOf(caller, config), !!job, job?.without, granted, own].join("\n");
    if (this.#cache.size > MAX_CACHED_VIEWS) this.#cache.clear();
    let view = this.#cache.get(key) ?? {
      entries: entriesFor(caller, this.parts.catalog.all(), config, granted),
      outages: this.#outages(caller),
    };
    this.#cache.set(key, view);
    for (const overlay of this.overlays) if (overlay.covers(caller)) view = await overlay.view(caller, view);
    return view;
  }

  overlayFor(caller: Caller, name: string): CatalogOverlay | undefined {
    return this.overlays.find((overlay) => overlay.covers(caller, name));
  }

  /** Finds a capability as the caller has it. Throws CAPABILITY_NOT_FOUND or UNAVAILABLE. */
  find(caller: Caller, name: string): Promise<ResolvedCapability> {
    const inCatalog = () => this.#inCatalog(caller, name);
    return this.overlayFor(caller, name)?.find(caller, name, inCatalog) ?? inCatalog();
  }

  async #inCatalog(caller: Caller, name: string): Promise<ResolvedCapability> {
    const serves = (server: string): boolean => name.startsWith(`${server}_`);
    await this.#waitForServers(caller, serves);
    const capability = this.parts.catalog.get(name) ?? this.#placeholder(name, serves);
    const grantable = grantableRules(caller.principal, name, this.parts.config.current).length > 0;
    const granted = grantable && (await this.#grantedNames(caller, name)).length > 0;
    const permissions = capability && effectivePermissions(caller, capability, this.parts.config.current, granted);
    if (!capability || !permissions) {
      throw new WardroomError("CAPABILITY_NOT_FOUND", `There is no capability named "${name.slice(0, 128)}".`);
    }
    const reason = capability.unavailable?.();
    if (reason) throw new WardroomError("UNAVAILABLE", `${name} is unavailable. ${reason}`);
    return { capability, permissions };
  }

  async #grantedNames({ principal }: Caller, name?: string): Promise<string[]> {
    const { store, keys, clock } = this.parts;
    return (await liveGrants(store, grantKeys(keys), principal.id, clock.now(), name)).map((it) => it.capability);
  }

  async #waitForServers(caller: Caller, wanted: (server: string) => boolean): Promise<void> {
    for (const [server, { starting }] of this.parts.catalog.offers()) {
      if (starting && wanted(server) && mayUseServer(caller, server, this.parts.config.current)) await starting;
    }
  }

  /** Returns a stand-in for any tool of a server that is down and has never listed its tools. */
  #placeholder(name: string, serves: (server: string) => boolean): Capability | undefined {
    const [, offer] = this.parts.catalog.offers().find(([it, { outage }]) => outage && serves(it)) ?? [];
    if (!offer || offer.capabilities.length > 0) return undefined;
    const { classification } = offer;
    const traits = { name, summary: "", effect: "write", access: "rules", classification } as const;
    return { ...traits, unavailable: () => offer.outage, schema: () => ({}), parse: (input) => input, run() {} };
  }

  #outages(caller: Caller): CatalogView["outages"] {
    return this.parts.catalog
      .offers()
      .flatMap(([server, { outage }]) =>
        outage && mayUseServer(caller, server, this.parts.config.current) ? [{ server, reason: outage }] : [],
      );
  }
}

/** Returns those of these capabilities that the caller has under a configuration. `granted` names its grants. */
export function entriesFor(
  caller: Caller,
  capabilities: Capability[],
  config: Config,
  granted: string[] = [],
): CatalogEntry[] {
  return capabilities.flatMap((capability) => {
    const permissions = effectivePermissions(caller, capability, config, granted.includes(capability.name));
    if (!permissions) return [];
    return {
      capability,
      schema: withoutBound(capability.schema(), permissions.bound),
      asks: permissions.ask.length > 0,
    };
  });
}
