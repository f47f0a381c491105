import { type Diagnosis, SEE_PERMISSIONS } from '../failure.js'

export const DEADLOCK = { errno: 1213, code: 'ER_LOCK_DEADLOCK' }
export const NO_SUCH_TABLE = 1146
export const NO_SUCH_SAVEPOINT = 1305

/** By the server's error number. Any other is a statement that it rejects. */
const KNOWN: [numbers: number[], diagnosis: Diagnosis][] = [
  // Also a row or a table that changed after the snapshot began.
  [[DEADLOCK.errno, 3058, 1020, 1412], { kind: 'deadlock' }],
  [[1205, 3572], { kind: 'timeout' }],
  [[1317, 1969, 3024], { kind: 'cancelled', hint: "If the cause is a limit on a statement's time, raise it." }],
  [[1044, 1142, 1143, 1227, 1370], { kind: 'denied', hint: SEE_PERMISSIONS }],
  [[1290, 1792, 1836], { kind: 'denied', hint: 'Connect to the primary, and check read_only.' }],
  [[1665], { kind: 'denied', hint: 'Set binlog_format to ROW or MIXED.' }],
  [[1295], { kind: 'unavailable', hint: 'With Prisma, give its MariaDB adapter the option useTextProtocol: true.' }],
  [[1153, 1301], { kind: 'unavailable', hint: "Raise the server's max_allowed_packet." }],
  [
    [1021, 1037, 1038, 1040, 1041, 1045, 1046, 1049, 1053, 1114, 1129, 1130, 1152, 1158, 1159, 1160, 1161, 1203, 1226],
    { kind: 'unavailable' },
  ],
  [[1251, 1698, 1820, 1862, 1927, 2002, 2003, 2006, 2013, 3118, 3159, 3169, 4031], { kind: 'unavailable' }],
]

/** `code` is the server's error number. Any other, such as ECONNRESET, comes from the socket. */
export function diagnose(code: string): Diagnosis {
  const known = KNOWN.find(([numbers]) => numbers.includes(Number(code)))?.[1]
  return known ?? { kind: /^\d{4}$/.test(code) ? 'rejected' : 'unavailable' }
}

/** The server's message without the values that it quotes, which may be a customer's. */
export function withoutValues(message: string): string {
  return message
    .replace(/^Duplicate entry '.*' for key/s, 'Duplicate entry for key')
    .replace(/^((?:Truncated i|I)ncorrect \w+ value): '.*'(?= for column|$)/s, '$1')
    .replace(/^(You have an error in your SQL syntax).*( near '.{0,40}).*/s, '$1$2')
}
