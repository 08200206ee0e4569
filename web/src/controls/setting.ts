import { useMutation } from "@tanstack/react-query";
import { useId } from "react";

/**
 * For a control that saves as soon as it is changed. It shows the latest choice while that is on its way, and saves
 * choices in the order in which they were made, so that the last one holds.
 */
export function useSetting<Value>(
  stored: Value,
  save: (value: Value) => Promise<unknown>,
): { value: Value; choose(value: Value): void; error: Error | null } {
  const { isPending, variables, mutate, error } = useMutation({ mutationFn: save, scope: { id: useId() } });
  return { value: isPending ? variables : stored, choose: mutate, error };
}
