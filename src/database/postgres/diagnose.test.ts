import { expect, it } from 'vitest'
import { diagnose } from './diagnose.js'

it.each([
  ['23505', 'duplicate key', 'rejected'],
  ['P0001', 'a trigger says no', 'rejected'],
  ['42501', 'new row violates row-level security policy for table "role"', 'rejected'],
  ['42501', 'permission denied for sequence role_id_seq', 'denied'],
  ['42501', 'must be owner of table status', 'denied'],
  ['25006', 'cannot execute INSERT in a read-only transaction', 'denied'],
  ['40001', 'could not serialize access', 'deadlock'],
  ['55P03', 'canceling statement due to lock timeout', 'timeout'],
  ['57014', 'canceling statement due to statement timeout', 'cancelled'],
  ['57P01', 'terminating connection', 'unavailable'],
  ['53100', 'no space left', 'unavailable'],
  ['EPIPE', 'write EPIPE', 'unavailable'],
  ['', 'Connection terminated', 'unavailable'],
])('takes %s, "%s", for %s', (code, reason, kind) => {
  expect(diagnose(code, reason).kind).toBe(kind)
})
