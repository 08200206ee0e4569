export type UsageTables = object;

export const usageTables = "";
