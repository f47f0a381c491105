import { type Diagnosis, SEE_PERMISSIONS } from '../failure.js'

/** By the kind of object that the server names. */
const GRANTS: Record<string, (name: string) => string> = {
  sequence: (name) =>
    `Seedkeep draws ids before it inserts: GRANT USAGE ON SEQUENCE ${name} TO the role, and SELECT and UPDATE if records have ids of their own.`,
  table: (name) => `GRANT SELECT, INSERT, UPDATE, DELETE ON ${name} TO the role.`,
  schema: (name) => `GRANT USAGE ON SCHEMA ${name} TO the role, and CREATE if tables are to be made there.`,
  database: (name) =>
    `Seedkeep has to make a schema: GRANT CREATE ON DATABASE ${name} TO the role. The ledger's, though not the queue's, can be made beforehand instead, owned by the role.`,
}

const HINTS: [code: RegExp, diagnosis: Diagnosis][] = [
  [/^(40P01|40001)$/, { kind: 'deadlock' }],
  [/^55P03$/, { kind: 'timeout' }],
  [/^57014$/, { kind: 'cancelled', hint: "If the cause is statement_timeout, raise it for Seedkeep's role." }],
  [/^25P03$/, { kind: 'unavailable', hint: "Raise idle_in_transaction_session_timeout for Seedkeep's role." }],
  [/^25P04$/, { kind: 'unavailable', hint: "Raise transaction_timeout for Seedkeep's role." }],
  [/^25006$/, { kind: 'denied', hint: 'Connect to the primary, and check default_transaction_read_only.' }],
  [
    /SELF_SIGNED_CERT|^UNABLE_TO_(VERIFY|GET_ISSUER)/,
    {
      kind: 'unavailable',
      hint: 'Unlike psql, this driver checks the certificate under sslmode=require. Add sslrootcert=FILE to the URL or, to encrypt without the check, use sslmode=no-verify.',
    },
  ],
]

/** Goes by SQLSTATE. Any other code, such as ECONNRESET, comes from the socket. */
export function diagnose(code: string, reason: string): Diagnosis {
  // A policy or a trigger that refuses one tenant's row has this code too, with another message.
  const [isDenied, kind = '', name = ''] =
    (code === '42501' && /^(?:permission denied for (\w+) (.+)|must be owner of .+)/.exec(reason)) || []
  if (isDenied) return { kind: 'denied', hint: `${GRANTS[kind]?.(name) ?? ''} ${SEE_PERMISSIONS}`.trim() }
  const known = HINTS.find(([pattern]) => pattern.test(code))?.[1]
  return known ?? { kind: /^(?!08|53|57P|58|28|3D|E)[0-9A-Z]{5}$/.test(code) ? 'rejected' : 'unavailable' }
}
