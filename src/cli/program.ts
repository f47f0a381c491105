import { createRequire } from 'node:module'
import { Command, Option } from 'commander'
import {
  across,
  applying,
  collect,
  command,
  described,
  goingBack,
  lazily,
  once,
  paced,
  remotely,
  siteCommand,
  strictly,
  wholeNumber,
  withConfig,
  withDatabase,
  withEnv,
  withTenants,
  writing,
} from './builders.js'

const { version } = createRequire(import.meta.url)('seedkeep/package.json') as { version: string }

export function createProgram(): Command {
  const program = new Command('seedkeep')
    .description("Ship data with your application, and upgrade it without losing your customers' edits.")
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .addHelpText(
      'after',
      '\nExample:\n  seedkeep plan seeds.json --db app.db\n\nExit status: 0 done, 1 failed, 2 changes pending (--check), 3 needs confirmation.',
    )
  addAuthoring(program.commandsGroup('Write a package:'))
  addUpgrading(program.commandsGroup('Ship a release:'))
  addTenants(program.commandsGroup('Look after tenants:'))
  addSupport(program.commandsGroup('See what happened:'))
  addRepair(program.commandsGroup('Put rows right:'))
  addFleet(program.commandsGroup('Run workers and the server:'))
  return program.commandsGroup('Get help:').helpCommand(true)
}

const repairs = () => import('./commands/repair.js')

/** A command that writes, for every tenant or for those that `--tenant` names. */
const rowCommand = (program: Command, usage: string, summary: string, example: string): Command =>
  withTenants(writing(siteCommand(program, usage, summary, example)))

function addAuthoring(program: Command): void {
  const commands = () => import('./commands/author.js')
  command(program, 'init', 'write a package and settings to start from', 'init --db postgres://localhost/app')
    .option('--db <url>', 'look at this database, and propose its tenant table and column')
    .option('--force', 'replace files that are there')
    .action(lazily(async () => (await import('./commands/init.js')).init))
  strictly(
    siteCommand(
      program,
      'validate [packages...]',
      'check a package, against the database if one is named',
      'validate seeds/index.ts --no-db',
    ),
  )
    .option('--no-db', 'use no database, even if the settings name one')
    .action(lazily(async () => (await commands()).validate))
  strictly(
    withConfig(
      command(
        program,
        'build [package]',
        'write a package and its record files as one JSON file',
        'build seeds/index.ts --out dist/seeds.json',
      ),
    ),
  )
    .requiredOption('--out <file>', 'where to write it')
    .action(lazily(async () => (await commands()).build))
  withDatabase(
    command(
      program,
      'export <tables...>',
      'turn rows into a package',
      'export roles role_permissions --tenant acme --out seeds/roles.ts',
    ),
  )
    .option('--tenant <id>', 'whose rows', once)
    .option('--out <path>', 'a file, or for CSV a folder (default: stdout)')
    .addOption(new Option('--format <format>', 'default: ts for a .ts file, else json').choices(['ts', 'json', 'csv']))
    .option('--nested', 'write child and link tables inside their parents')
    .option('--id <id>', "the package's id", 'exported')
    .option('--force', 'replace files that are there')
    .action(lazily(async () => (await import('./commands/export.js')).exportRows))
  withDatabase(described(program, 'dev [packages...]', 'apply on each save, in env dev', 'dev --fresh'))
    .option('--fresh', 'use a throwaway SQLite database in place of the configured one')
    .option('-y, --yes', 'accept any hazard')
    .action(lazily(async () => (await import('./commands/dev.js')).dev))
}

function addUpgrading(program: Command): void {
  const commands = () => import('./commands/upgrade.js')
  const reviewing = (target: Command): Command =>
    target
      .option('--full', 'show every changed cell and new record, and cut no text')
      .addOption(new Option('--markdown', 'print Markdown for a pull request').conflicts('json'))
  const diff = command(
    program,
    'diff [old] [new]',
    'compare two versions of a package, with no database',
    'diff seeds/index.ts --base origin/main --strict',
  )
  reviewing(withConfig(diff))
    .option('--base <ref>', 'take the old version from this git ref; with no file, for the packages in the settings')
    .option('--strict', 'count a suspected rename of a record as breaking')
    .option('--breaking-only', 'leave out what is not breaking')
    .option('--check', 'exit with 2 if anything is listed')
    .action(lazily(async () => (await import('./commands/diff.js')).diff))
  const plan = siteCommand(
    program,
    'plan [packages...]',
    'show what apply would do, and write nothing',
    'plan seeds.json --tenant acme',
  )
  across(reviewing(remotely(applying(plan))))
    .option('--check', 'exit with 2 if there are changes')
    .action(lazily(async () => (await commands()).plan))
  const apply = siteCommand(
    program,
    'apply [packages...]',
    'install or upgrade a package for every tenant',
    'apply seeds.json --db app.db',
  )
  across(paced(remotely(applying(writing(apply))), 'sites')).action(lazily(async () => (await commands()).apply))
  rowCommand(
    program,
    'adopt [packages...]',
    'take over the rows that an earlier script seeded',
    'adopt v1.json v2.json --dry-run',
  )
    .addOption(
      new Option('--missing <what>', 'what a missing row counts as, unless every version shipped it').choices([
        'insert',
        'deleted',
      ]),
    )
    .action(lazily(async () => (await repairs()).adopt))
  const rollback = rowCommand(
    program,
    'rollback <packages...>',
    'withdraw the newest release, and keep what customers did since',
    'rollback helpdesk --dry-run',
  )
  across(paced(goingBack(rollback), 'sites')).action(lazily(async () => (await repairs()).rollback))
  writing(
    siteCommand(
      program,
      'uninstall <package>',
      'stop following a package; its tables and rows stay',
      'uninstall helpdesk',
    ),
  )
    .option('--forget', 'also forget which rows it seeded, and which were edited or deleted')
    .action(lazily(async () => (await repairs()).uninstall))
}

function addFleet(program: Command): void {
  const commands = () => import('./commands/fleet.js')
  const waiting = (target: Command): Command => target.option('--wait', 'show its progress until it stops running')
  const rollout = described(
    program,
    'rollout',
    'upgrade tenants or sites on workers, with a job queue in PostgreSQL',
    'rollout seeds.json --canary 50 --wait',
  )
  const start = siteCommand(
    rollout,
    'start [packages...]',
    'install a package, and queue its tenants for workers (the default)',
    'rollout seeds.json --canary 50 --max-failures 10 --wait',
    { isDefault: true },
  )
  waiting(paced(applying(writing(start)), 'tenants')).action(lazily(async () => (await commands()).start))
  const back = siteCommand(
    rollout,
    'rollback <packages...>',
    'withdraw a release, and queue its tenants for workers',
    'rollout rollback helpdesk --wait',
  )
  waiting(paced(goingBack(withTenants(writing(back))), 'tenants')).action(
    lazily(async () => (await commands()).rollback),
  )
  const about = (name: 'status' | 'pause' | 'resume' | 'cancel', summary: string): Command =>
    withDatabase(command(rollout, `${name} [id]`, summary, `rollout ${name}`)).action(
      lazily(async () => (await commands())[name]),
    )
  waiting(about('status', 'show a rollout, by default the latest'))
  about('pause', "stop it at a tenant's boundary")
  waiting(about('resume', 'go on with one that is paused or halted')).option(
    '--retry-failed',
    'also try again what failed, even once it is done',
  )
  about('cancel', 'end it; the tenants that it has not reached stay as they are')
  withDatabase(
    described(
      program,
      'worker',
      "do rollouts' batches of tenants; needs no package file",
      'worker --db postgres://localhost/app',
    ),
  )
    .option('--concurrency <batches>', 'how many at once', wholeNumber)
    .option('--until-idle', 'exit once no rollout is running')
    .action(lazily(async () => (await commands()).worker))
  withEnv(withDatabase(described(program, 'serve', 'run the HTTP API and the console', 'serve --port 8080')))
    .option('--port <port>', 'the port; 0 for any free one', wholeNumber, 4680)
    .option('--host <host>', 'the address to listen on', '127.0.0.1')
    .option('--max-body-bytes <bytes>', 'the largest request that it takes', wholeNumber)
    .action(lazily(async () => (await import('./commands/serve.js')).serve))
}

function addTenants(program: Command): void {
  const commands = () => import('./commands/tenants.js')
  const tenant = described(program, 'tenant', 'add, sync, list or forget tenants', 'tenant add acme')
  writing(
    siteCommand(
      tenant,
      'add <ids...>',
      'record tenants, and seed them from what is installed',
      'tenant add acme --owner user_17',
    ),
  )
    .option('--owner <user>', "the tenant's first admin, who owns its seeded rows")
    .option('--locale <locale>', "the tenant's own locale")
    .option('--ids', 'with --json: give the ids of its rows, by object and key')
    .action(lazily(async () => (await commands()).add))
  writing(
    siteCommand(
      tenant,
      'sync <ids...>',
      'give tenants the rows for the conditions that they meet now',
      'tenant sync acme',
    ),
  ).action(lazily(async () => (await commands()).sync))
  siteCommand(tenant, 'list', 'list the tenants', 'tenant list --json').action(
    lazily(async () => (await commands()).list),
  )
  writing(
    siteCommand(
      tenant,
      'forget <ids...>',
      "drop tenants' ledger entries and journal; their rows stay",
      'tenant forget acme',
    ),
  ).action(lazily(async () => (await commands()).forget))
  rowCommand(
    program,
    'claim <owner>',
    "give seeded, unowned rows to a tenant's first admin",
    'claim user_17 --tenant acme',
  ).action(lazily(async () => (await repairs()).claim))
}

const ROW_OPTION = ['--row <id>', "a row's id, in the place of the key", once] as const

function addRepair(program: Command): void {
  rowCommand(
    program,
    'reseed <package> [object] [key]',
    'put missing rows back, deleted ones too',
    'reseed helpdesk status Open --tenant acme',
  )
    .option('--if-empty', 'only if every table that the package seeds is empty')
    .action(lazily(async () => (await repairs()).reseed))
  rowCommand(
    program,
    'purge <package>',
    'delete seeded rows, and ship no more until reseed',
    'purge sample-data --tenant acme',
  ).action(lazily(async () => (await repairs()).purge))
  const onCells = (name: string, summary: string): Command =>
    rowCommand(
      program,
      `${name} <package> <object> [key]`,
      summary,
      `${name} helpdesk status Open --column color --tenant acme`,
    )
      .option(...ROW_OPTION)
      .option('--column <name>', 'only this column (repeatable)', collect)
      .option(
        '--expect <column=value>',
        'refuse unless the cell still holds this; COLUMN alone for null (repeatable)',
        collect,
      )
  onCells('revert', 'take the shipped value over an edit').action(lazily(async () => (await repairs()).revert))
  onCells('resolve', "end a conflict with the customer's value").action(lazily(async () => (await repairs()).resolve))
  rowCommand(
    program,
    'link <package> <object> <key>',
    "say that a row is a record's",
    'link helpdesk status Open --row 17',
  )
    .requiredOption('--row <id>', "the row's id", once)
    .action(lazily(async () => (await repairs()).link))
  rowCommand(
    program,
    'undo <run>',
    'put back the customer values that a run overwrote or deleted',
    'undo 0my2tv3uyf90y',
  ).action(lazily(async () => (await repairs()).undo))
}

function addSupport(program: Command): void {
  const commands = () => import('./commands/support.js')
  const status = siteCommand(
    program,
    'status',
    "show each package's version, and where the tenants stand",
    'status --db app.db',
  )
  remotely(withTenants(status)).action(lazily(async () => (await commands()).status))
  siteCommand(program, 'drift', 'list the rows that customers edited or deleted', 'drift --object status --tenant acme')
    .option('--tenant <id>', 'only this tenant', once)
    .option('--object <name>', 'only this object')
    .option('--state <state>', 'only rows that are edited, conflict, deleted or undelivered (repeatable)', collect)
    .option('--undelivered', "list the author's changes that tenants have not got, in the place of their edits")
    .option('--limit <rows>', 'rows per page', wholeNumber)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(lazily(async () => (await commands()).drift))
  siteCommand(
    program,
    'explain <object> [key]',
    "tell why a record's row is as it is",
    'explain status Open --tenant acme',
  )
    .option(...ROW_OPTION)
    .option('--tenant <id>', 'whose row', once)
    .action(lazily(async () => (await commands()).explain))
  siteCommand(program, 'history', 'list the runs that changed something', 'history --limit 10')
    .option('--limit <runs>', 'how many', wholeNumber)
    .option('--before <run>', 'only those before this run')
    .option('--operation <name>', 'only this operation, such as apply or addTenant')
    .option('--tenant <id>', "only those that changed this tenant's rows, or failed for it", once)
    .action(lazily(async () => (await commands()).history))
}
