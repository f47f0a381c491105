// These are strings and no files, so that they survive an app's bundler.

export const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#15803d"/>
<path fill="#fff" d="M11 19v-5C7 14 5 12 5 8c4 0 6 1.5 7 4 .5-4 3-6 7-6 0 5-2 7-6 7.5V19z"/></svg>`

export const STYLES = `
:root {
  color-scheme: light dark;
  --page: #f5f6f4; --card: #fff; --sunk: #f3f4f2; --line: #dde1db; --text: #1b211d; --muted: #5d675f;
  --link: #126b34; --primary: #15803d;
  --good: #126b34; --good-fill: #2f9e57; --good-wash: #e9f6ec;
  --warn: #855100; --warn-fill: #e3a008; --warn-wash: #fdf4dc;
  --bad: #b0251c; --bad-fill: #d9453a; --bad-wash: #fdecea;
  --added: #c9ecd2; --removed: #fad2ce;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111513; --card: #1a1f1c; --sunk: #242a26; --line: #323a35; --text: #e6ebe7; --muted: #9ba79f;
    --link: #72d394;
    --good: #72d394; --good-wash: #17291d; --warn: #f0c05a; --warn-wash: #2e2612; --bad: #ff9c92; --bad-wash: #331b19;
    --added: #1f4a2d; --removed: #5c2622;
  }
}
.good { --tone: var(--good); --fill: var(--good-fill); --wash: var(--good-wash) }
.warn { --tone: var(--warn); --fill: var(--warn-fill); --wash: var(--warn-wash) }
.bad { --tone: var(--bad); --fill: var(--bad-fill); --wash: var(--bad-wash) }
.plain { --tone: var(--muted); --fill: var(--muted); --wash: var(--sunk) }

* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 Inter, system-ui, sans-serif }
main { max-width: 68rem; margin: 0 auto; padding: 2rem 1.25rem 4rem; overflow-wrap: anywhere }
h1 { margin: 0 0 1.25rem; font-size: 1.6rem; line-height: 1.25; letter-spacing: -.02em }
h2 { margin: 0; min-width: 0; font-size: 1rem }
p { margin: .5rem 0 0 }
a { color: var(--link); text-underline-offset: .15em }
[hidden] { display: none !important }
b, strong, h1, h2, th, summary { font-weight: 600 }
code { font: .88em ui-monospace, SFMono-Regular, Menlo, Consolas, monospace }
small { display: block; color: var(--muted); font-size: .82rem; font-weight: 400 }
time { white-space: nowrap }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px }
.muted, .lead, .aside { color: var(--muted); font-weight: 400 }
.lead { margin: -.85rem 0 1.5rem }
.aside { margin: 0 0 1rem }
main > small { margin-top: 1.5rem }
#outdated { position: sticky; top: 0; z-index: 1; padding: .6rem 1.25rem; background: var(--wash); color: var(--tone); font-weight: 600; text-align: center }
#result { scroll-margin-top: 30vh }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: .5rem }
.row.wide { gap: .25rem 1.5rem }
.kinds, .pager:not(:empty) { margin-bottom: 1rem }
.kinds [aria-current] { border-color: var(--good-fill); background: var(--good-wash) }
.skip { position: absolute; top: -4rem; left: 1rem; padding: .5rem 1rem; background: var(--card) }
.skip:focus { top: .5rem }

header { display: flex; flex-wrap: wrap; align-items: center; gap: 0 2rem; min-height: 3.5rem;
  padding: 0 max(1.25rem, 50% - 32.75rem); background: var(--card); border-bottom: 1px solid var(--line) }
.brand { display: flex; align-items: center; gap: .5rem; padding: .75rem 0; color: inherit; font-weight: 700; text-decoration: none }
nav { display: flex; gap: 1.4rem; overflow-x: auto }
nav a { padding: 1rem 0 calc(1rem - 2px); border-bottom: 2px solid transparent; color: var(--muted); font-weight: 500; text-decoration: none; outline-offset: -2px }
nav a:hover, nav a[aria-current] { color: var(--text) }
nav a[aria-current] { border-color: var(--good-fill) }
.account { display: flex; align-items: center; gap: .75rem; margin-left: auto; font-size: .88rem }

button, .button, input, select { max-width: 100%; padding: .4rem .8rem; border: 1px solid var(--line); border-radius: 7px; background: var(--card); color: var(--text); font: inherit }
button, .button { font-weight: 500; text-decoration: none; cursor: pointer }
.button { display: inline-block; white-space: nowrap }
button:hover, .button:hover { background: var(--sunk) }
button.primary { padding: .5rem 1.1rem; border-color: var(--primary); background: var(--primary); color: #fff }
button.primary:hover { filter: brightness(.9) }
input[type=checkbox] { width: 1.1rem; height: 1.1rem; margin: 0; flex: none; accent-color: var(--primary) }
input[type=number] { width: 5.5rem }
.field { display: grid; gap: .25rem; max-width: 30rem; margin: 0 0 1rem; font-weight: 500 }
.check { display: flex; align-items: center; gap: .5rem }
.filters { margin-bottom: 1rem }
.filters input[type=search] { flex: 1 1 12rem }
main:has(.sign-in) { max-width: 27rem; padding-top: 12vh }
.drop { position: relative; display: grid; justify-items: center; gap: .25rem; padding: 2.5rem 1rem 6rem; border: 2px dashed var(--line); border-radius: 10px; text-align: center }
.drop:hover, .drop:focus-within, .drop:has(:valid) { border-color: var(--good-fill); background: var(--good-wash) }
.drop input { position: absolute; inset: 0; width: 100%; height: 100%; padding: 7.25rem 0 0 max(1rem, 50% - 8rem); border: 0; background: none; cursor: pointer }
.drop input::file-selector-button { margin-right: .75rem; padding: .4rem .8rem; border: 1px solid var(--line); border-radius: 7px; background: var(--card); color: inherit; font: inherit }
form.card details { margin: 1rem 0 }
.go-ahead { position: sticky; bottom: 0; z-index: 1; padding: .75rem 0; background: var(--page); border-top: 1px solid var(--line) }

.card, .totals { margin: 0 0 1rem; padding: 1.1rem 1.25rem; border: 1px solid var(--line); border-radius: 12px; background: var(--card) }
main > form:not(.card) { margin-bottom: 1rem }
.card-head { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: .5rem 1rem }
.card-head:not(:last-child), details[open] > summary { margin-bottom: .75rem }
summary { cursor: pointer }
.empty { padding: 3rem 1.25rem; text-align: center }
.empty p { color: var(--muted) }
.notice { margin: 0 0 1rem; padding: .8rem 1rem; border-left: 3px solid var(--fill); border-radius: 8px; background: var(--wash) }
.notice strong { color: var(--tone); white-space: pre-line }
.notice strong a { color: inherit }
.notice form { margin-top: .6rem }
.notice .check { margin-top: .75rem; font-weight: 600 }
.card > .notice { margin: 1rem 0 0 }
.problems { margin: .35rem 0 0; padding-left: 1.1rem }
.notice > small { margin-top: .5rem }
.problems li + li { margin-top: .35rem }
.badge { display: inline-block; padding: .05rem .55rem; border-radius: 1rem; background: var(--wash, var(--sunk)); color: var(--tone, var(--muted)); font-size: .8rem; font-weight: 500; vertical-align: .05em }
td .badge { white-space: nowrap }

.bar { display: block; width: 100%; height: .75rem; border-radius: 1rem; background: var(--sunk) }
.bar rect { fill: var(--fill) }
.legend { display: flex; flex-wrap: wrap; gap: .25rem 1.5rem; margin: .75rem 0 0; padding: 0; list-style: none }
.legend li::before { content: ''; display: inline-block; width: .6rem; height: .6rem; margin-right: .45rem; border-radius: 50%; background: var(--fill) }
.legend a { color: inherit; text-decoration-color: var(--line) }
.share { white-space: nowrap }
.share .bar { display: inline-block; width: 5rem; height: .5rem; margin-right: .6rem }

.totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(6.2rem, 1fr)); gap: .75rem .5rem }
.totals dt { color: var(--muted); font-size: .82rem }
.totals dd { margin: 0; font-size: 1.3rem; font-weight: 600 }
.totals dd:not(.muted), .count:not(.muted) { color: var(--tone, inherit) }
.count { white-space: nowrap }
table { width: 100%; border-collapse: collapse; font-size: .92rem }
th, td { padding: .5rem .6rem; border-top: 1px solid var(--line); text-align: left; vertical-align: baseline }
tbody th { min-width: 8rem }
td > code, .now code { display: inline-block; min-width: min(100%, 5rem) }
:is(th, td):first-child { padding-left: 0 }
thead th { border: 0; color: var(--muted); font-size: .82rem; font-weight: 500; white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums }
.now { display: grid; grid-template-columns: fit-content(10rem) minmax(8rem, 1fr); align-items: baseline; gap: 0 .6rem }
.now code { color: var(--muted) }
.value { min-width: 0; white-space: pre-wrap }
.value :is(ins, del) { border-radius: 3px; text-decoration: none; box-decoration-break: clone }
.value ins { background: var(--added); box-shadow: 0 2px var(--good-fill) }
.value del { background: var(--removed); box-shadow: 0 2px var(--bad-fill) }
.value summary { margin: .25rem 0; color: var(--muted); font-size: .82rem; font-weight: 400; white-space: normal }
.unseen { margin: 0 1px; padding: 0 2px; border: 1px solid var(--muted); border-radius: 3px; font: .72em ui-monospace, Menlo, Consolas, monospace; white-space: nowrap }

.diff + details { margin-top: .75rem }
.diff { margin: 0; padding: 0; overflow: hidden; border-radius: 8px; list-style: none }
.diff li { display: grid; grid-template-columns: 1.25rem minmax(0, 1fr) auto; align-items: baseline; gap: .25rem; margin-bottom: 1px; padding: .3rem .7rem; background: var(--wash) }
.diff .sign { color: var(--tone); font-weight: 700 }
.diff code { margin-right: .5rem; font-weight: 600 }
.diff .detail { color: var(--muted); font-size: .88rem }
.diff .badge { box-shadow: inset 0 0 0 1px var(--fill) }
.lines { grid-column: 2 / -1; margin: .15rem 0 .3rem; padding: .4rem .6rem; border-radius: 6px; background: var(--card); font: .82rem/1.5 ui-monospace, SFMono-Regular, Menlo, Consolas, monospace }
.lines div { padding-left: 2ch; text-indent: -2ch; white-space: pre-wrap; overflow-wrap: anywhere }
.lines :is(.good, .bad) { color: var(--tone) }
.cell, .reason { margin-top: .75rem }
.cell-head, .reason { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: .4rem 1rem }
.reason > span { flex: 1 1 16rem }
.cell-head code { font-weight: 600 }
.sides { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: .5rem }
.side { margin-top: .5rem; padding: .45rem .7rem; border-radius: 8px; background: var(--sunk) }
.shipped { display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); align-items: baseline; gap: 0 1rem; margin: 0 }
.shipped dd { margin: 0 }

@media (max-width: 46rem) {
  header { gap: 0 1rem; padding: 0 .75rem }
  nav { order: 3; width: 100%; gap: .6rem; justify-content: space-between; font-size: .85rem }
  nav a { padding: .5rem 0 }
  .account .muted { display: none }
  main { padding: 1.25rem .75rem 3rem }
  .card, .totals { padding: .9rem }
  .sides { grid-auto-flow: row; gap: 0 }
  thead { position: absolute; clip-path: inset(50%); width: 1px; height: 1px; overflow: hidden }
  table, tbody { display: block }
  tbody tr { display: flex; flex-wrap: wrap; gap: .25rem 1.1rem; padding: .6rem 0; border-top: 1px solid var(--line) }
  tbody tr:first-child { padding-top: 0; border: 0 }
  tbody :is(th, td, .number) { min-width: 0; padding: 0; border: 0; text-align: left }
  tbody th, td:has(.value) { flex-basis: 100% }
  td:empty { display: none }
  td[data-label]::before { content: attr(data-label); display: block; color: var(--muted); font-size: .75rem }
  .go-ahead { position: static }
  .diff .detail { display: block }
  .drop { padding-top: 1.25rem }
}
`
