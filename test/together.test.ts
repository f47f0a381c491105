import { tablesFromPrisma } from 'seedkeep/adapters'
import { rolloutStatus, runWorker, startRollback, startRollout } from 'seedkeep/fleet'
import { cel } from './support/packages.js'
import { datasource } from './support/prisma.js'
import { fleetOf, queueFor } from './support/sites.js'
import { counts, either, expect, failure, it } from './support/suite.js'

const MODELS = `
enum Channel {
  EMAIL @map("e-mail")
  CHAT  @map("chat")
  @@map("channel")
}
model Workspace {
  id     String  @id
  plan   String
  boards Board[]
  @@map("accounts")
}
model Board {
  id          String    @id @default(cuid())
  workspaceId String    @map("account")
  workspace   Workspace @relation(fields: [workspaceId], references: [id])
  name        String    @map("slug")
  isOpen      Boolean   @default(true) @map("is_open")
  replies     Reply[]
  @@unique([workspaceId, name])
  @@map("boards")
}
model Reply {
  id      String  @id @default(cuid())
  boardId String  @map("board")
  board   Board   @relation(fields: [boardId], references: [id], onDelete: Cascade)
  name    String  @map("slug")
  body    String  @map("wording")
  channel Channel @default(EMAIL) @map("sent_by")
  @@unique([boardId, name])
  @@map("canned_replies")
}`

const CHANNEL = either({ sqlite: 'text', postgres: 'channel', mysql: "enum('e-mail', 'chat')" })
const TABLES = `${either({ sqlite: '', postgres: "create type channel as enum ('e-mail', 'chat');" })}
  create table accounts (id text primary key, plan text not null);
  create table boards (id text primary key, account text not null references accounts, slug text not null,
    is_open boolean not null, unique (account, slug));
  create table canned_replies (id text primary key, board text not null references boards on delete cascade,
    slug text not null, wording varchar(200) not null, sent_by ${CHANNEL} not null, unique (board, slug))`

const [FREE, PAID] = [cel("os.org.plan == 'free'"), cel("os.org.plan != 'free'")]
const lines = (text) => `${text.split(' / ').join('\n')}\n`

const release = (version, records) => ({
  manifest: { id: 'helpdesk', version },
  data: [
    {
      object: 'Board',
      mode: 'merge',
      onRemove: { set: { isOpen: false } },
      nested: {
        replies: { object: 'Reply', parent: 'boardId', onRemove: 'delete', columns: { body: { merge: 'lines' } } },
      },
      records,
    },
  ],
})

const GOOD = release('1.0.0', [
  {
    name: 'inbox',
    isOpen: true,
    replies: [
      { name: 'hello', body: lines('Hi / Thanks / Bye') },
      { name: 'wait', body: lines('Sorry / Expect / a week'), $when: FREE },
      { name: 'wait', body: lines('Sorry / Expect / a day'), $when: PAID },
      { name: 'close', body: lines('Solved') },
    ],
  },
  { name: 'vip', isOpen: true, $when: PAID, replies: [{ name: 'call', body: lines('Dear / We will / call') }] },
])

/** Rewords the last line of three replies, renames one, drops one, and adds one and a board. */
const BAD = release('2.0.0', [
  {
    name: 'inbox',
    isOpen: true,
    replies: [
      { name: 'greet', $was: 'hello', body: lines('Hi / Thanks / Buy now'), channel: 'CHAT' },
      { name: 'wait', body: lines('Sorry / Expect / a month'), $when: FREE },
      { name: 'wait', body: lines('Sorry / Expect / a day'), $when: PAID },
      { name: 'upsell', body: lines('Pay'), $when: FREE },
    ],
  },
  { name: 'vip', isOpen: true, $when: PAID, replies: [{ name: 'call', body: lines('Dear / We will / fax') }] },
  { name: 'junk', isOpen: true, replies: [{ name: 'spam', body: lines('Spam') }] },
])

/** What the people of one site do with the app, in plain SQL, and all that they see. */
function customer(fleet, id, { exec, sql }) {
  const changePlan = (plan) => exec(`update accounts set plan = '${plan}'`)
  return {
    signUp: (plan) => exec(`insert into accounts values ('${id}', '${plan}')`),
    changePlan,
    changePlanAndSync: (plan) => changePlan(plan).then(async () => (await fleet.site(id)).sync(id)),
    reword: (reply, from, to) =>
      exec(`update canned_replies set wording = replace(wording, '${from}', '${to}') where slug = '${reply}'`),
    remove: (reply) => exec(`delete from canned_replies where slug = '${reply}'`),
    write: (board, reply) =>
      exec(
        `insert into canned_replies select 'own', id, '${reply}', 'Ours', 'chat' from boards where slug = '${board}'`,
      ),
    ids: () => sql('select id from boards union select id from canned_replies order by 1'),
    async sees() {
      const rows = await sql(`select b.slug as board, is_open, r.slug as reply, sent_by, wording
        from boards b left join canned_replies r on r.board = b.id order by 1, 3`)
      return rows.map(({ board, is_open, reply, sent_by, wording }) => {
        const place = is_open ? board : `${board} (closed)`
        return reply ? `${place}: ${reply} by ${sent_by}: ${wording.trim().replaceAll('\n', ' / ')}` : place
      })
    },
  }
}

it("a conditional, nested, line-merged package in Prisma's names is rolled out over a fleet, and back", async ({
  db,
  folder,
  file,
  skip,
}) => {
  const { fleet, sites, add } = await fleetOf({ db, folder }, ['acme', 'bolt', 'core'], {
    schema: TABLES,
    tenantColumn: 'workspaceId',
    tenantSource: { table: 'Workspace' },
    tables: tablesFromPrisma(file('schema.prisma', datasource() + MODELS)),
    ...(await queueFor({ skip })),
  })
  const [acme, bolt, core] = Object.keys(sites).map((id) => customer(fleet, id, sites[id]))

  // Before: the good release is installed, and the customers make it their own.
  await acme.signUp('free')
  await bolt.signUp('pro')
  await core.signUp('free')
  await fleet.apply(GOOD)
  await acme.reword('hello', 'Hi', 'Howdy')
  await acme.reword('wait', 'Sorry', 'Oops')
  await bolt.reword('hello', 'Bye', 'Cheers')
  await bolt.remove('wait')
  const boltsIds = await bolt.ids()

  // During: the canary goes first. A plan that changes meanwhile does not overtake it.
  const { token } = await fleet.apply(BAD, { dryRun: true })
  await startRollout(fleet, BAD, { canarySites: ['bolt'], confirm: token })
  await core.changePlanAndSync('pro')
  await core.reword('call', 'Dear', 'Hey')
  await fleet.boot(BAD)
  expect(await core.sees()).toEqual([
    'inbox: close by e-mail: Solved',
    'inbox: hello by e-mail: Hi / Thanks / Bye',
    'inbox: wait by e-mail: Sorry / Expect / a day',
    'vip: call by e-mail: Hey / We will / call',
  ])

  const [plan, order] = [await fleet.apply(BAD, { dryRun: true }), []]
  await runWorker(fleet, { untilIdle: true, concurrency: 1, onBatch: (_report, _id, site) => order.push(site) })
  expect(order).toEqual(['bolt', 'acme', 'core'])
  expect(counts(await rolloutStatus(fleet))).toEqual(counts(plan))
  expect(await acme.sees()).toEqual([
    'inbox: greet by chat: Howdy / Thanks / Buy now',
    'inbox: upsell by e-mail: Pay',
    'inbox: wait by e-mail: Oops / Expect / a month',
    'junk: spam by e-mail: Spam',
  ])
  expect(await bolt.sees()).toEqual([
    'inbox: greet by chat: Hi / Thanks / Cheers',
    'junk: spam by e-mail: Spam',
    'vip: call by e-mail: Dear / We will / fax',
  ])
  expect(await core.sees()).toEqual([
    'inbox: greet by chat: Hi / Thanks / Buy now',
    'inbox: wait by e-mail: Sorry / Expect / a day',
    'junk: spam by e-mail: Spam',
    'vip: call by e-mail: Hey / We will / fax',
  ])

  // After: life goes on under the bad release, and a customer signs up.
  await acme.changePlanAndSync('pro')
  await acme.write('junk', 'mine')
  await core.reword('greet', 'Hi', 'Yo')
  await core.remove('wait')
  await core.changePlan('free')
  await add('dawn')
  const dawn = customer(fleet, 'dawn', sites.dawn)
  await dawn.signUp('free')
  await fleet.apply(GOOD, { sites: ['dawn'] })
  await fleet.apply(BAD, { sites: ['dawn'], confirm: true })

  // Back: it is as if the bad release had never shipped, with all that the customers did.
  const planBack = await fleet.rollback('helpdesk', { dryRun: true })
  expect((await failure(startRollback(fleet, 'helpdesk'))).code).toBe('CONFIRMATION_REQUIRED')
  await startRollback(fleet, 'helpdesk', { canary: 1, confirm: planBack.token })
  await runWorker(fleet, { untilIdle: true, concurrency: 2 })
  const back = await rolloutStatus(fleet)
  expect(back).toMatchObject({ state: 'done', sites: { done: 4, failed: 0 }, totals: planBack.totals })
  expect(await acme.sees()).toEqual([
    'inbox: close by e-mail: Solved',
    'inbox: hello by e-mail: Howdy / Thanks / Bye',
    'inbox: wait by e-mail: Oops / Expect / a day',
    'junk: mine by chat: Ours',
    'vip: call by e-mail: Dear / We will / call',
  ])
  expect(await bolt.sees()).toEqual([
    'inbox: close by e-mail: Solved',
    'inbox: hello by e-mail: Hi / Thanks / Cheers',
    'vip: call by e-mail: Dear / We will / call',
  ])
  expect(await bolt.ids()).toEqual(boltsIds)
  expect(await core.sees()).toEqual([
    'inbox: close by e-mail: Solved',
    'inbox: hello by e-mail: Yo / Thanks / Bye',
    'vip (closed): call by e-mail: Hey / We will / call',
  ])
  expect(await dawn.sees()).toEqual([
    'inbox: close by e-mail: Solved',
    'inbox: hello by e-mail: Hi / Thanks / Bye',
    'inbox: wait by e-mail: Sorry / Expect / a week',
  ])

  // Replicas that still run either release change nothing, and a customer who pays again gets their own board back.
  for (const source of [BAD, GOOD]) expect((await fleet.boot(source)).changed).toBe(false)
  await core.changePlanAndSync('pro')
  expect(await core.sees()).toEqual([
    'inbox: close by e-mail: Solved',
    'inbox: hello by e-mail: Yo / Thanks / Bye',
    'vip: call by e-mail: Hey / We will / call',
  ])
})
