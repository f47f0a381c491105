import { show } from './failure.js'

const cellsText = (cells) =>
  Object.entries(cells)
    .filter(
      ([column, value]) =>
        value !== null && !(column === 'active' && value === 1) && (column !== 'is_default' || value),
    )
    .map(
      ([column, value]) =>
        `${column}=${['options', 'body'].includes(column) || typeof value === 'object' ? show(value) : value}`,
    )
    .join(' ')

function packageLines({ manifest, data }) {
  return data.flatMap(({ object, locale = '', mode, onRemove, records }) => [
    `${manifest.id} ${manifest.version}: ${object} ${locale}(${mode}, onRemove ${show(onRemove)})`,
    ...records.map((record) => `    ${cellsText(record)}`),
  ])
}

const tableLines = ({ rows }) =>
  rows
    .map(({ tenant, table, stored: { org: _, ...stored } }) => `${tenant ?? '--'} ${table} ${cellsText(stored)}`)
    .sort()

/** A failure as a person can read it. */
export function accountOf({ history, failure: { check, detail, world } }, seed) {
  const [before, after] = [tableLines(world.before ?? world.now), tableLines(world.now)]
  const sections = {
    [`Steps on ${show(history.app)}${history.batchSize ? `, in batches of ${history.batchSize}` : ''}`]: world.told,
    Packages: world.author.released.flatMap(packageLines),
    'Tables (- before the last run, + now)': [
      ...before.filter((line) => !after.includes(line)).map((line) => `- ${line}`),
      ...after.map((line) => `${before.includes(line) ? ' ' : '+'} ${line}`),
    ],
  }
  return [
    `History ${history.number} breaks "${check}": ${detail}`,
    `Replay it with SEEDKEEP_TEST_SEED=${seed} SEEDKEEP_TEST_HISTORIES=${history.number}`,
    ...Object.entries(sections).map(([title, lines]) => `\n${title}:\n  ${lines.join('\n  ')}`),
  ].join('\n')
}
