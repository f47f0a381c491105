import type { Diagnosis } from '../failure.js'

export function diagnose(code: string): Diagnosis {
  if (/^SQLITE_(BUSY|LOCKED)/.test(code)) return { kind: 'timeout' }
  const isUnusable = /^SQLITE_(CANTOPEN|NOTADB|CORRUPT|FULL|IOERR|READONLY|PERM|NOMEM)/.test(code)
  return { kind: isUnusable ? 'unavailable' : 'rejected' }
}
