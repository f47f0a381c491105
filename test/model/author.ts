import { dataset, object, pack } from '../support/packages.js'

/** Makes one release from the last. A record's cells are [name, first field, second field]; undefined is not shipped. */
export class Author {
  fields = [
    { name: 'a0', type: 'text' },
    { name: 'b0', type: 'number' },
  ]
  release = { mode: 'merge', records: new Map(), drops: new Map() }
  #names = new Map()
  #count = 0

  next({ mode, onRemove, records, keyRename, fieldRename, retype, extraField }) {
    const number = ++this.#count
    const last = this.release
    const renamed = last.records.has(keyRename) && records[keyRename] ? this.#nameOf(keyRename) : undefined
    if (renamed) this.#names.set(keyRename, `r${keyRename}v${number}`)
    this.fields = this.fields.map(({ name, type }, at) => ({
      name: at === fieldRename ? `${name[0]}${number}` : name,
      renamedFrom: at === fieldRename ? name : undefined,
      type: at === retype ? (type === 'text' ? 'number' : 'text') : type,
    }))

    const shipped = new Map(
      records.flatMap((values, record) => (values ? [[record, [this.#nameOf(record), ...values]]] : [])),
    )
    const drops = new Map([...last.drops].filter(([record]) => !shipped.has(record)))
    for (const record of last.records.keys()) if (!shipped.has(record)) drops.set(record, { onRemove })
    this.release = { mode, records: shipped, drops }

    const [a, b] = this.fields
    const fields = {
      name: 'text',
      [a.name]: { ...a, name: undefined },
      [b.name]: { ...b, name: undefined },
      ...(extraField && { extra: 'text' }),
    }
    const authored = [...shipped].map(([record, [name, one, other]]) => ({
      name,
      [a.name]: one,
      [b.name]: other,
      $was: record === keyRename ? renamed : undefined,
    }))
    return pack({
      version: `${number}.0.0`,
      objects: [object('item', fields)],
      data: [dataset('item', authored, { mode, onRemove })],
    })
  }

  #nameOf(record) {
    return this.#names.get(record) ?? `r${record}`
  }
}
