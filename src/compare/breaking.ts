import { MODES } from '../package/modes.js'
import type { PackageComparison } from './compare.js'
import type { DatasetChange } from './datasets.js'

/** The differences that can break an app's code or cost a customer data. The items are those of `comparison` itself. */
export function breakingPart({ version, objects, fields, datasets }: PackageComparison): PackageComparison {
  const startsOverwriting = ({ mode, previousMode }: DatasetChange): boolean =>
    previousMode !== undefined &&
    (MODES[mode].exclusive || (MODES[mode].cells === 'overwrite' && MODES[previousMode].cells !== 'overwrite'))
  return {
    version,
    objects: { added: [], removed: objects.removed },
    fields: { ...fields, added: [], retyped: fields.retyped.filter(({ category }) => category !== 'safe') },
    datasets: {
      added: datasets.added.filter(({ mode }) => MODES[mode].exclusive),
      removed: [],
      changed: datasets.changed.filter(startsOverwriting),
    },
    collections: {},
  }
}
