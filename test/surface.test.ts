import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { openFleet } from 'seedkeep/fleet'
import { createApp } from 'seedkeep/server'
import { commands } from './support/commands.js'
import { expect, once, ROOT } from './support/suite.js'
import { typeFacts } from './types/facts.js'

// fixtures/surface.txt is what has been released, a fact per line. Lines are added to it, and never changed or removed.
// types/surface.ts is a program that uses it, and must go on compiling.

const read = (path) => readFileSync(join(ROOT, path), 'utf8')

async function libraryFacts(site) {
  const { exports, bin } = JSON.parse(read('package.json'))
  const facts = Object.keys(bin).map((name) => `bin ${name}`)
  for (const entry of Object.keys(exports).map((path) => `seedkeep${path.slice(1)}`)) {
    if (entry.endsWith('.json')) facts.push(`file ${entry}`)
    else
      for (const [name, value] of Object.entries(await import(entry))) facts.push(`${entry} ${name}: ${typeof value}`)
  }
  const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(site)).filter((name) => name !== 'constructor')
  const codes = [...read('src/errors/problem.ts').matchAll(/\| '([A-Z_]+)'/g)].map(([, code]) => `code ${code}`)
  return [...facts, ...methods.map((name) => `site.${name}`), ...codes]
}

function declaredFacts(released) {
  const entries = Object.entries(JSON.parse(read('package.json')).exports).filter(([, { types }]) => types)
  const files = Object.fromEntries(entries.map(([path, { types }]) => [`seedkeep${path.slice(1)}`, join(ROOT, types)]))
  return typeFacts(files, released)
}

function environmentFacts() {
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((name) => /(?<!\.test)\.tsx?$/.test(name))
  const uses = sources.flatMap((name) => [...read(`src/${name}`).matchAll(/process\.env\.(?!SEEDKEEP_TEST_)(\w+)/g)])
  return uses.map(([, name]) => `env ${name}`)
}

/** The keys of a package, as its JSON Schema has them. */
function packageFacts() {
  const { definitions, ...schema } = JSON.parse(read('dist/package.schema.json'))
  const seen = new Map()
  return Object.entries({ package: schema, ...definitions }).flatMap(([name, part]) => schemaFacts(name, part, seen))
}

function commandFacts() {
  return commands().flatMap(({ words, command }) => {
    const name = ['$ seedkeep', ...words].join(' ')
    return [
      name,
      ...command.registeredArguments.map(
        ({ required, variadic }, at) =>
          `${name} argument ${at + 1}: ${required ? 'required' : 'optional'}${variadic ? ' list' : ''}`,
      ),
      ...command.options.flatMap(({ flags, mandatory, defaultValue, argChoices = [] }) => [
        `${name} ${flags}${mandatory ? ' required' : ''}${defaultValue === undefined ? '' : ` (${defaultValue})`}`,
        ...argChoices.map((choice) => `${name} ${flags} = ${choice}`),
      ]),
    ]
  })
}

/** An object that has been spelt out already is referred to by where that was. */
function schemaFacts(path, schema, seen) {
  const text = JSON.stringify(schema.properties ?? schema.enum)
  if (text && seen.has(text)) return [`${path}: as ${seen.get(text)}`]
  seen.set(text, path)
  const inner = (name, part) => (typeof part === 'object' ? schemaFacts(`${path}${name}`, part, seen) : [])
  return [
    ...[schema.type ?? []].flat().map((type) => `${path}: ${type}`),
    ...(schema.enum ?? [schema.const ?? []].flat()).map((value) => `${path} = ${value}`),
    ...(schema.$ref ? [`${path}: ${schema.$ref.split('/').at(-1)}`] : []),
    ...(schema.anyOf ?? schema.allOf ?? []).flatMap((choice) => inner('', choice)),
    ...inner('[]', schema.items),
    ...inner('.*', schema.additionalProperties),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, part]) =>
      inner(`.${name}${schema.required?.includes(name) ? '' : '?'}`, part),
    ),
  ]
}

async function routeFacts(site) {
  const app = createApp(site, { token: 'secret', log: () => undefined })
  const { paths, components } = await (await app.request('/openapi.json')).json()
  const seen = new Map()
  const named = Object.entries(components.schemas ?? {}).flatMap(([name, schema]) => schemaFacts(name, schema, seen))
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { description = 'Open.', parameters = [], requestBody, responses }]) => {
      const name = `${method.toUpperCase()} ${path}`
      const of = (part, body) =>
        body ? schemaFacts(`${name} ${part}`, body.content['application/json'].schema, seen) : []
      return [
        `${name} ${description}`,
        ...parameters.flatMap((one) =>
          schemaFacts(`${name} ${one.in}.${one.name}${one.required ? '' : '?'}`, one.schema, seen),
        ),
        ...of('body', requestBody),
        ...of('answer', responses[200]),
        ...of('failure', responses.default),
      ]
    }),
  )
  // In a fleet, this says where each site's own routes are.
  const documents = app.routes.filter(({ path }) => path.endsWith('/openapi.json')).map(({ path }) => `GET ${path}`)
  return [...named, ...routes, ...documents]
}

once('keeps all that was released, and pins all that is new', async ({ site }) => {
  const released = new Set(read('test/fixtures/surface.txt').trim().split('\n'))
  const facts = new Set([
    ...(await libraryFacts(site)),
    ...declaredFacts([...released]),
    ...environmentFacts(),
    ...packageFacts(),
    ...commandFacts(),
    ...(await routeFacts(site)),
  ])
  const fleet = await openFleet({ sites: [] })
  const ofFleet = [...Object.getOwnPropertyNames(Object.getPrototypeOf(fleet)).slice(1), ...(await routeFacts(fleet))]
  for (const fact of ofFleet.filter((one) => !facts.has(one))) facts.add(`fleet: ${fact}`)
  // An argument or a parameter that has become optional can still be given.
  const holds = (fact) =>
    facts.has(fact) ||
    facts.has(fact.replace(/( argument \d+): required\b/, '$1: optional').replace(/( query\.\w+):/, '$1?:'))
  expect({
    gone: [...released].filter((fact) => !holds(fact)),
    unpinned: [...facts].filter((fact) => !released.has(fact)),
  }).toEqual({ gone: [], unpinned: [] })
})
