import type { Reader } from "../store/transaction.ts";

/** One model call, as a receipt shows it. */
export interface ModelUse {
  model: string;
  /** `input` includes cached tokens. */
  tokens: { input: number; output: number };
  /** Null when the model has no price. */
  costUsd: number | null;
  /** The provider gave no usage, so the call was charged from above. */
  estimated: boolean;
}

export async function usageOfJob(_reader: Reader, _job: string): Promise<ModelUse[]> {
  return [];
}
