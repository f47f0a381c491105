import { site } from './app.js'

/** What a workspace's settings screen shows beside one of its templates, and what its two buttons do. */
export async function templateScreen(workspace: string, row: string) {
  const { cells } = await site.explain('emailTemplates', { row }, { tenant: workspace })
  const updates = cells.filter(({ conflict }) => conflict)
  // A click on a page that has gone stale is refused, so no newer edit is lost.
  const expect = Object.fromEntries(cells.map(({ column, current }) => [column, current]))
  const shown = { object: 'emailTemplates', row, tenants: [workspace], expect }
  return {
    notice: updates.map(({ shipped }) => `Update available: ${shipped}`).join('\n'),
    keepMine: () => site.resolve('defaults', shown),
    resetToDefault: () => site.revert('defaults', shown),
  }
}
