/** What the model remembers of a tenant, beyond what its rows show. The sets hold rows' names. */
export class Tenant {
  /** Nobody has done anything to it but upgrade it. */
  isPristine = true
  /** Something of the customer's may stand in a record's way, so that a run may fail or skip the record. */
  mayClash = false
  isPaying = false
  /** Rows that the customer deleted, and that must stay so. */
  deleted = new Set()
  /** Those of them that `replace` has put back, which a rollback may delete again. */
  forced = new Set()
  /** The ids that deleted rows had. */
  deletedIds = new Map()
  /** Records that may or may not have a row: their parent was deleted, or a customer's row may stand for them. */
  unsure = new Set()
  /** Rows that a run was right to pass over, so that their cells may be old. */
  passedOver = new Set()
  /** For `row.column`, every target that the customer has linked it to. */
  links = new Map()
  /** For a row that the customer made under a shipped key, the tag of the record that had it. */
  remade = new Map()
  /** For `row.column`, the customer's edits inside it: each a `place`, its `value`, and the value that it came `from`. */
  parts = new Map()
  /** The row to which the customer last gave the flag. */
  choice = undefined
  /** How often its customers, or a repair, have changed it. */
  touches = 0
  /** The moments that the site has been rolled back to, and that it has yet to reach. */
  rollbacks = []
  renamed = new Set()
  purged = new Set()
  /** For each package, the state and the version that `status` last gave. */
  standing = {}

  constructor(
    readonly id,
    readonly locale,
  ) {}

  get isCurrent() {
    return this.standing.base?.state === 'current' && this.standing.extra?.state === 'current'
  }

  noteLink(name, column, target) {
    this.links.set(`${name}.${column}`, [...this.linksOf(name, column), target])
  }

  partsOf(name, column) {
    const key = `${name}.${column}`
    return this.parts.get(key) ?? this.parts.set(key, []).get(key)
  }

  notePart(name, column, place, held, value) {
    const edits = this.partsOf(name, column)
    const earlier = edits.findLast((edit) => edit.place === place && edit.value === held)
    edits.push({ place, value, from: earlier ? earlier.from : held })
  }

  linksOf(name, column) {
    return this.links.get(`${name}.${column}`) ?? []
  }
}

/** Customers write texts that begin with a tilde and positions from 1000 on, and the author never does. */
export const isMarker = (value) => (typeof value === 'number' ? value >= 1000 : String(value).startsWith('~'))
