export type ResultRow = Record<string, unknown>
export type Query = (sql: string, params?: readonly unknown[]) => Promise<ResultRow[]>
