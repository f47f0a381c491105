// The library's messages name the CLI's commands and flags. Where the console has a field or a button for one, it says so.

/** The labels of the forms' fields. */
export const LABELS = { merge: "Keep customers' edits", rename: 'Fields that were renamed', to: 'Go back to' }

const REWORDINGS: [RegExp, string][] = [
  [/use mode 'merge' \(--mode merge\)/, `tick “${LABELS.merge}” among the upgrade's options`],
  [/apply --mode merge/, `tick “${LABELS.merge}” as you upgrade`],
  [/--rename (\S+=\S+?)\.(?= |$)/, `put $1 into the option “${LABELS.rename}”.`],
  [/with --to\./, `under “${LABELS.to}”.`],
  [/--to=/g, ''],
  [/To cover fewer, name them: --tenant.*/, ''],
  [/run `seedkeep rollback [^`]*`/, 'press “Roll back” on the overview'],
  [/`seedkeep undo \w+`/, '“Undo”'],
  [/`seedkeep history`/, 'The page History'],
  [/`seedkeep tenant list`/, 'The page Tenants'],
  [/`seedkeep rollout status`/, 'the overview'],
]

export function inConsoleWords(message: string): string {
  return REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), message)
}
