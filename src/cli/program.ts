import { createRequire } from 'node:module'
import { Command, type CommandOptions, InvalidArgumentError, Option } from 'commander'
import { ENV_NAMES, MODE_NAMES } from '../package/modes.js'

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string }

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]

function once(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('It can be given only once here.')
  return value
}

/** Loads a command's code only when it runs, which keeps `--help` quick. The command returns the exit status. */
function lazily<Args extends unknown[]>(
  load: () => Promise<(...args: Args) => Promise<number>>,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    process.exitCode = await (await load())(...args)
  }
}

function command(parent: Command, usage: string, summary: string, example: string, options?: CommandOptions): Command {
  return parent
    .command(usage, options)
    .description(summary)
    .option('--json', 'print one JSON value')
    .addHelpText('after', `\nExample:\n  seedkeep ${example}`)
}

const withConfig = (target: Command): Command =>
  target.option('--config <file>', 'the settings (default: seedkeep.config.ts, .js or .json)')
const withDatabase = (target: Command): Command =>
  withConfig(target.option('--db <url>', 'a postgres:// URL or the path of a SQLite file'))
const strictly = (target: Command): Command => target.option('--strict', 'treat warnings about the package as errors')

const withEnv = (target: Command): Command =>
  target.addOption(new Option('--env <env>', 'pick datasets by their env').choices(ENV_NAMES))

function siteCommand(...args: Parameters<typeof command>): Command {
  return withEnv(withDatabase(command(...args)))
}

const withTenants = (target: Command): Command =>
  target.option('--tenant <id>', 'cover only this tenant (repeatable)', collect)

const remotely = (target: Command): Command =>
  target.addOption(
    new Option('--server <url>', 'go through a `seedkeep serve`, with the token in SEEDKEEP_TOKEN').conflicts([
      'db',
      'env',
    ]),
  )

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.')
  return Number(text)
}

function writing(target: Command): Command {
  return target
    .option('--dry-run', 'show what would happen, and write nothing')
    .option('--confirm <token>', 'accept the hazards that came with this token')
    .option('-y, --yes', 'accept any hazard')
}

function applying(target: Command): Command {
  return strictly(withTenants(target))
    .option('--if-newer', 'change nothing if the package is older than the installed one')
    .option('--change-tenancy', 'accept another tenantSource or tenant column than the site was seeded with')
    .addOption(new Option('--mode <mode>', 'use this in place of upsert and update, from now on').choices(MODE_NAMES))
    .option('--rename <object.old=new>', 'treat a removed and an added field as one (repeatable)', collect)
}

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
  addAuthoring(program)
  addUpgrading(program)
  addFleet(program)
  addTenants(program)
  addRepair(program)
  addSupport(program)
  return program
}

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
    .option('--id <id>', "the package's id", 'exported')
    .option('--force', 'replace files that are there')
    .action(lazily(async () => (await import('./commands/export.js')).exportRows))
  withDatabase(
    program
      .command('dev [packages...]')
      .description('apply on each save, in env dev')
      .addHelpText('after', '\nExample:\n  seedkeep dev --fresh'),
  )
    .option('--fresh', 'use a throwaway SQLite database in place of the configured one')
    .option('-y, --yes', 'accept any hazard')
    .action(lazily(async () => (await import('./commands/dev.js')).dev))
}

function addUpgrading(program: Command): void {
  const commands = () => import('./commands/upgrade.js')
  const apply = siteCommand(
    program,
    'apply [packages...]',
    'install or upgrade a package for every tenant',
    'apply seeds.json --db app.db',
  )
  remotely(applying(writing(apply))).action(lazily(async () => (await commands()).apply))
  const plan = siteCommand(
    program,
    'plan [packages...]',
    'show what apply would do, and write nothing',
    'plan seeds.json --tenant acme',
  )
  remotely(applying(plan))
    .option('--check', 'exit with 2 if there are changes')
    .action(lazily(async () => (await commands()).plan))
  command(
    program,
    'diff <old> <new>',
    'compare two versions of a package, with no database',
    'diff v1.json v2.json --breaking-only',
  )
    .option('--breaking-only', 'leave out what is not breaking')
    .option('--check', 'exit with 2 if anything is listed')
    .addOption(new Option('--markdown', 'print a table for a pull request').conflicts('json'))
    .action(lazily(async () => (await import('./commands/diff.js')).diff))
}

function addFleet(program: Command): void {
  const commands = () => import('./commands/fleet.js')
  const waiting = (target: Command): Command => target.option('--wait', 'show its progress until it stops running')
  const rollout = program
    .command('rollout')
    .description('upgrade a fleet on workers (PostgreSQL)')
    .addHelpText('after', '\nExample:\n  seedkeep rollout seeds.json --canary 50 --wait')
  const start = siteCommand(
    rollout,
    'start [packages...]',
    'install a package, and queue its tenants for workers (the default)',
    'rollout seeds.json --canary 50 --max-failures 10 --wait',
    { isDefault: true },
  )
  waiting(applying(writing(start)))
    .option('--canary <tenants>', 'do this many first, and halt if one fails', wholeNumber)
    .option('--max-failures <tenants>', 'halt once more than this many have failed', wholeNumber)
    .action(lazily(async () => (await commands()).start))
  const about = (name: 'status' | 'pause' | 'resume' | 'cancel', summary: string): Command =>
    withDatabase(command(rollout, `${name} [id]`, summary, `rollout ${name}`)).action(
      lazily(async () => (await commands())[name]),
    )
  waiting(about('status', 'show a rollout, by default the latest'))
  about('pause', "stop it at a tenant's boundary")
  waiting(about('resume', 'go on with one that is paused or halted'))
  about('cancel', 'end it; the tenants that it has not reached stay as they are')
  withDatabase(
    program
      .command('worker')
      .description("do rollouts' batches of tenants; needs no package file")
      .addHelpText('after', '\nExample:\n  seedkeep worker --db postgres://localhost/app'),
  )
    .option('--concurrency <batches>', 'how many at once', wholeNumber)
    .option('--until-idle', 'exit once no rollout is running')
    .action(lazily(async () => (await commands()).worker))
  withEnv(
    withDatabase(
      program
        .command('serve')
        .description('run the HTTP API and the console')
        .addHelpText('after', '\nExample:\n  SEEDKEEP_TOKEN=… seedkeep serve --port 8080'),
    ),
  )
    .option('--port <port>', 'the port; 0 for any free one', wholeNumber, 4680)
    .option('--host <host>', 'the address to listen on', '127.0.0.1')
    .option('--max-body-bytes <bytes>', 'the largest request that it takes', wholeNumber)
    .action(lazily(async () => (await import('./commands/serve.js')).serve))
}

function addTenants(program: Command): void {
  const commands = () => import('./commands/tenants.js')
  const tenant = program
    .command('tenant')
    .description('add, list or forget tenants')
    .addHelpText('after', '\nExample:\n  seedkeep tenant add acme')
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
    .action(lazily(async () => (await commands()).add))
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
}

function addRepair(program: Command): void {
  const commands = () => import('./commands/repair.js')
  const repairing = (usage: string, summary: string, example: string): Command =>
    withTenants(writing(siteCommand(program, usage, summary, example)))
  repairing(
    'adopt <packages...>',
    'start the ledger on rows that an earlier script seeded',
    'adopt v1.json v2.json --dry-run',
  )
    .addOption(
      new Option('--missing <what>', 'what a missing row counts as, unless every version shipped it').choices([
        'insert',
        'deleted',
      ]),
    )
    .action(lazily(async () => (await commands()).adopt))
  repairing(
    'claim <owner>',
    "give seeded, unowned rows to a tenant's first admin",
    'claim user_17 --tenant acme',
  ).action(lazily(async () => (await commands()).claim))
  repairing(
    'reseed <package> [object] [key]',
    'put missing rows back, deleted ones too',
    'reseed helpdesk status Open --tenant acme',
  )
    .option('--if-empty', 'only if every table that the package seeds is empty')
    .action(lazily(async () => (await commands()).reseed))
  repairing(
    'purge <package>',
    'delete seeded rows, and ship no more until reseed',
    'purge sample-data --tenant acme',
  ).action(lazily(async () => (await commands()).purge))
  repairing(
    'revert <package> <object> [key]',
    'take the shipped value over an edit',
    'revert helpdesk status Open --column color --tenant acme',
  )
    .option('--column <name>', 'only this column (repeatable)', collect)
    .action(lazily(async () => (await commands()).revert))
  repairing('undo <run>', 'put back the customer values that a run overwrote or deleted', 'undo 0my2tv3uyf90y').action(
    lazily(async () => (await commands()).undo),
  )
  writing(
    siteCommand(
      program,
      'uninstall <package>',
      'stop following a package; its tables and rows stay',
      'uninstall helpdesk',
    ),
  )
    .option('--forget', 'also forget which rows it seeded, and which were edited or deleted')
    .action(lazily(async () => (await commands()).uninstall))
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
    .option('--limit <rows>', 'rows per page', wholeNumber)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(lazily(async () => (await commands()).drift))
  siteCommand(
    program,
    'explain <object> <key>',
    "tell why a record's row is as it is",
    'explain status Open --tenant acme',
  )
    .option('--tenant <id>', 'whose row', once)
    .action(lazily(async () => (await commands()).explain))
  siteCommand(program, 'history', 'list the runs that changed something', 'history --limit 10')
    .option('--limit <runs>', 'how many', wholeNumber)
    .option('--before <run>', 'only those before this run')
    .action(lazily(async () => (await commands()).history))
}
