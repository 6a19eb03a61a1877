export type Views = Record<string, (reader: never, parameters: never) => Promise<unknown>>;
