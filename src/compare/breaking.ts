import { MODES } from '../package/modes.js'
import type { PackageComparison } from './compare.js'
import type { DatasetChange } from './datasets.js'
import { tightensUnique } from './field-settings.js'

/**
 * The differences that can break an app's code or cost a customer data. The items are those of `comparison` itself.
 * With `strict`, so is a dataset in which a record seems to be renamed.
 */
export function breakingPart(
  { version, objects, fields, datasets }: PackageComparison,
  strict = false,
): PackageComparison {
  const startsOverwriting = ({ mode, previousMode }: DatasetChange): boolean =>
    previousMode !== undefined &&
    (MODES[mode].exclusive || (MODES[mode].cells === 'overwrite' && MODES[previousMode].cells !== 'overwrite'))
  return {
    version,
    objects: { added: [], removed: objects.removed },
    fields: {
      ...fields,
      added: [],
      retyped: fields.retyped.filter(({ category }) => category !== 'safe'),
      changed: fields.changed.filter(tightensUnique),
    },
    datasets: {
      added: datasets.added.filter(({ mode }) => MODES[mode].exclusive),
      removed: [],
      changed: datasets.changed.filter(
        (dataset) => startsOverwriting(dataset) || (strict && dataset.suspectedRenames.length > 0),
      ),
    },
    collections: {},
  }
}
