import { duration, type Panel } from './line.js'

const [PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE] = [420, 90, 240, 22]

/** A column of panels for each database. Each panel has its own linear scale. */
export function chart(columns: Panel[][]): string {
  const height = (2 + Math.max(...columns.flat().map(({ bars }) => bars.length))) * LINE
  const panels = columns.flatMap((column, x) =>
    column.map(({ title, bars }, y) => {
      const longest = Math.max(...bars.map(({ ms }) => ms))
      const rows = bars.map(({ label, ms }, at) => {
        const [top, width] = [(at + 1.4) * LINE, Math.max(1, Math.round((BAR_WIDTH * ms) / longest))]
        return (
          `<text x="0" y="${top + 12}">${label}</text>` +
          `<rect x="${LABEL_WIDTH}" y="${top}" width="${width}" height="16" rx="2" fill="${label === 'Seedkeep' ? '#15803d' : '#a8b1bd'}"/>` +
          `<text x="${LABEL_WIDTH + width + 6}" y="${top + 12}">${duration(ms)}</text>`
        )
      })
      return `<g transform="translate(${16 + x * PANEL_WIDTH} ${y * height})"><text y="${LINE}" font-weight="600">${title}</text>${rows.join('')}</g>`
    }),
  )
  const [width, total] = [columns.length * PANEL_WIDTH + 16, height * (columns[0]?.length ?? 0)]
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${total}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">`,
    '<title>Milliseconds for each contender; shorter is faster</title>',
    `<rect width="${width}" height="${total}" fill="#fff"/>`,
    ...panels,
    '</svg>\n',
  ].join('\n')
}
