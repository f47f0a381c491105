import { createReadStream, readdirSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { parse } from 'csv-parse/sync'
import { from as copyFrom } from 'pg-copy-streams'
import { createDatabase } from './support/databases.js'
import { dataset, seeds } from './support/packages.js'
import { createSample } from './support/samples.js'
import {
  counts,
  describe,
  either,
  expect,
  isMysql,
  isPostgres,
  itAtLength,
  itAtLengthWithRealData,
  REAL_DATA,
  SERIAL,
} from './support/suite.js'

const pascal = (name) => name.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase())
const physical = (name) => (isPostgres ? name : pascal(name))

/** Loads a CSV file without Seedkeep: by COPY, or by plain inserts that leave the typing to the database. */
async function importCsv(db, table, path) {
  if (isPostgres)
    return pipeline(createReadStream(path), db.connect().query(copyFrom(`copy ${table} from stdin csv header`)))
  const [header, ...rows] = parse(readFileSync(path))
  if (isMysql) {
    const values = rows.map(
      (row) => `(${row.map((cell) => (cell === '' ? 'null' : `'${cell.replaceAll("'", "''")}'`))})`,
    )
    return db.raw(`insert into ${pascal(table)} values ${values}`)
  }
  const insert = db.connect().prepare(`insert into ${pascal(table)} values (${header.map(() => "nullif(?, '')")})`)
  db.connect().transaction(() => rows.forEach((row) => void insert.run(row)))()
}

const SAMPLES = {
  chinook: {
    rows: 15_607,
    // Two albums' titles differ only in an accent, which MySQL's collation ignores.
    keys: { playlist_track: ['playlist_id', 'track_id'], artist: 'name', album: isMysql ? 'album_id' : 'title' },
    next: ['artist', 'name', 276],
  },
  pagila: {
    rows: 49_636,
    keys: { film_actor: ['actor_id', 'film_id'], film_category: ['film_id', 'category_id'], film: 'title' },
    next: ['category', 'name', 17],
    cycle: 'alter table store add foreign key (manager_staff_id) references staff',
  },
}

describe('sample databases', () => {
  itAtLengthWithRealData.for(isPostgres ? ['chinook', 'pagila'] : ['chinook'])(
    "%s loads in any order, equals the database's own import, and then has an empty plan",
    { timeout: 180_000 },
    async (name, { site, db, folder, column }) => {
      const { rows, keys, next, cycle = '' } = SAMPLES[name]
      const path = (file) => join(REAL_DATA, name, file)
      const tables = readdirSync(path('.'))
        .filter((file) => file.endsWith('.csv'))
        .map((file) => file.slice(0, -4))
      const reference = await createDatabase(folder)
      for (const one of [db, reference]) await createSample(one, name)
      if (cycle) await db.exec(cycle)
      await reference.exec(
        either({
          sqlite: 'pragma foreign_keys = off',
          postgres: 'set session_replication_role = replica',
          mysql: 'set foreign_key_checks = 0',
        }),
      )
      for (const table of tables) await importCsv(reference, table, path(`${table}.csv`))

      const pkg = seeds(
        ...tables.toReversed().map((object) => ({
          object,
          mode: 'upsert',
          externalId: keys[object] ?? `${object}_id`,
          file: path(`${object}.csv`),
        })),
      )
      expect(counts(await site.apply(pkg))).toEqual({ inserted: rows })
      for (const table of tables) {
        const dump = async (one) =>
          (await one.sql(isPostgres ? `select t::text from ${table} t` : `select * from ${pascal(table)}`))
            .map((row) => JSON.stringify(row))
            .sort()
            .join('\n')
        expect((await dump(db)) === (await dump(reference)), `${table} is the same`).toBe(true)
      }
      await reference.drop()
      expect(await site.apply(pkg, { dryRun: true })).toMatchObject({ changed: false, totals: { unchanged: rows } })
      const [table, field, id] = next
      await db.exec(`insert into ${physical(table)} (${physical(field)}) values ('New')`)
      expect(await column(`select max(${physical(`${table}_id`)}) from ${physical(table)}`)).toEqual([id])
    },
  )
})

itAtLength(
  "three releases of country-region-data upgrade, and a customer's edits, deletions and references survive",
  async ({ site, db, sql, column }) => {
    await db.exec(`create table country (id ${SERIAL}, code text not null unique, name text not null);
    create table region (id ${SERIAL}, country_id integer not null references country on delete cascade, code text, name text not null);
    create table address (region_id integer not null references region on delete cascade)`)
    const releases = [1, 3, 4].map((major) => createRequire(import.meta.url)(`country-region-data-${major}/data.json`))
    // A region goes by its code where that is there and its own. Otherwise it goes by its name, and $was links the two.
    const regionsOf = (countries) =>
      countries.flatMap(({ countryShortCode: country, regions }) =>
        regions.map(({ name, shortCode: code = null }) => {
          const byName = `${country}/${name}`
          const hasCode = code && regions.filter((other) => other.shortCode === code).length === 1
          return {
            $key: hasCode ? `${country}-${code}` : byName,
            $was: hasCode ? byName : undefined,
            countryId: country,
            code,
            name,
          }
        }),
      )
    const regions = releases.map((release) => new Map(regionsOf(release).map((region) => [region.$key, region])))
    const version = (at) =>
      seeds(
        dataset('region', [...regions[at].values()], { externalId: '$key', onRemove: 'delete' }),
        dataset(
          'country',
          releases[at].map(({ countryName: name, countryShortCode: code }) => ({ code, name })),
          { externalId: 'code', onRemove: 'delete' },
        ),
      )
    await site.apply(version(0))

    const inAll = [...regions[0].values()].filter(({ $key }) => regions[1].has($key) && regions[2].has($key))
    const [edited, deleted] = inAll.filter(({ $key, name }) => regions[2].get($key).name !== name)
    const later = new Set(
      regions.slice(1).flatMap((release) => [...release.values()].flatMap(({ $key, $was }) => [$key, $was])),
    )
    const dropped = [...regions[0].values()].find(({ $key, $was }) => $was && !later.has($key) && !later.has($was))
    const [editedId, deletedId, droppedId] = await Promise.all(
      [edited, deleted, dropped].map(async ({ $key }) => Number(await site.idOf('region', $key))),
    )
    await sql`update region set name = 'As we spell it' where id = ${editedId}`
    await sql`delete from region where id = ${deletedId}`
    await sql`insert into address values (${editedId}), (${droppedId})`

    for (const at of [1, 2]) expect((await site.apply(version(at))).ok).toBe(true)
    const label = ({ countryId, code, name }) => `${countryId} ${code} ${name}`
    const expected = [...regions[2].values()]
      .filter(({ $key }) => $key !== deleted.$key)
      .map((region) => (region.$key === edited.$key ? { ...region, name: 'As we spell it' } : region))
    expect(
      (await sql`select c.code as "countryId", r.code, r.name from region r join country c on c.id = r.country_id`)
        .map(label)
        .sort(),
    ).toEqual([...expected, dropped].map(label).sort())
    expect((await column`select region_id from address`).sort()).toEqual([editedId, droppedId].sort())
    expect((await column`select name from country`).sort()).toEqual(
      releases[2].map(({ countryName }) => countryName).sort(),
    )
  },
)
