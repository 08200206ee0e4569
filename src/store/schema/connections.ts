export type ConnectionTables = object;

export const connectionTables = "";
