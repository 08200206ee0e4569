import { useSyncExternalStore } from "react";

/** A value that changes outside React. */
export interface Live<T> {
  get(): T;
  set(next: T): void;
  subscribe(listener: () => void): () => void;
}

export function live<T>(value: T): Live<T> {
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export function useLive<T>({ subscribe, get }: Live<T>): T {
  return useSyncExternalStore(subscribe, get);
}
