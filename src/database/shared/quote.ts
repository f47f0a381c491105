import type { TableName } from '../../table/table.js'

/** Standard SQL's double quotes. The shared SQL quotes through its `Syntax`, since not every database uses these. */
export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`
}

export function quoteTable({ schema, name }: TableName): string {
  return schema === undefined ? quote(name) : `${quote(schema)}.${quote(name)}`
}
