import { BudgetLedger } from "../../kernel/budgets/ledger.ts";
import { startLedgerMaintenance } from "../../kernel/budgets/maintenance.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Capability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { createChat } from "./agent/chat.ts";
import type { Chat, ModelContext } from "./chat.ts";
import { type ModelCall, ModelGateway, noSuchModel, targetOf } from "./gateway.ts";
import { ContextSizes } from "./providers/context-sizes.ts";
import { usageCapabilities } from "./reports/reports.ts";
import { trendCapabilities } from "./reports/trends.ts";

export interface Models {
  capabilities: Capability[];
  /** A call in any protocol, as the model API makes it. */
  call<T>(call: ModelCall<T>): Promise<T>;
  /** The same call, for Wardroom's own agents. `createChat` makes it, and it ends in `ModelGateway.call`. */
  chat: Chat;
  /** Returns how much a model can read and write in one call. */
  contextOf(name: string, config?: Config): Promise<ModelContext>;
  /** Starts the background work. Only a process that serves calls it. */
  prepare(): Promise<void>;
  close(): Promise<void>;
}

export function createModels(core: Core) {
  const ledger = new BudgetLedger(core);
  const sizes = new ContextSizes(core.clock);
  const gateway = new ModelGateway(core, ledger, sizes);
  let stopMaintenance = (): void => {};
  return {
    capabilities: [...usageCapabilities(core), ...trendCapabilities(core)],
    call: (call) => gateway.call(call),
    chat: createChat(gateway, sizes),
    async contextOf(name, config = core.config.current) {
      const target = targetOf(name, config);
      if (!target) throw noSuchModel(name);
      const { contextTokens, outputTokens } = await sizes.of(target);
      return { contextTokens, outputTokens };
    },
    async prepare() {
      stopMaintenance = await startLedgerMaintenance(core, ledger);
    },
    close() {
      stopMaintenance();
      return gateway.close();
    },
  } satisfies Models;
}
