import { type Markup, markup } from "./text.js"

const PAGE_WIDTH = 1120

/** The widths at which a column for each provider would not fit. */
const tooNarrow = (providers: number): string => {
  const needed = 300 + 150 * providers
  return needed > PAGE_WIDTH ? "all" : `(max-width: ${needed}px)`
}

export const style = (providers: number): Markup => markup`
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2230; --soft: #5a6475; --line: #e0e4ea;
  --good: #17753f; --bad: #bf2a2a; --warn: #935b00; --bad-tint: #fdf0f0; --link: #2457c5 }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef; --soft: #9ba5b5; --line: #303846;
    --good: #5cc98a; --bad: #ff8a8a; --warn: #e8b04f; --bad-tint: #33212a; --link: #8fb3ff }
}
.s0 { color: #4c7fe0 } .s1 { color: #d9822b } .s2 { color: #9567d4 }
.s3 { color: #1f9d9d } .s4 { color: #d1609b } .s5 { color: #7d8796 }
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif }
main { max-width: ${PAGE_WIDTH}px; margin: 0 auto; padding: 28px 20px 56px }
h1 { margin: 0; font-size: 24px; line-height: 1.3 }
h2 { margin: 28px 0 10px; font-size: 16px }
h1, p, li, summary, .bar span, .verdict, th, td { overflow-wrap: anywhere }
p { margin: 4px 0 0 }
a { color: var(--link) }
small, .soft, figcaption { color: var(--soft); font-size: 13px; font-weight: 400 }
.passed, .improved { --tone: var(--good) } .failed, .regressed, .missing { --tone: var(--bad) }
.error, .inconclusive { --tone: var(--warn) } .skipped, .baseline, .added, .unchanged { --tone: var(--soft) }
h1 span, .change { color: var(--tone) }
.verdict, figure, .sheet, details { background: var(--card); border: 1px solid var(--line); border-radius: 8px }
.verdicts, .charts { display: grid; gap: 12px; margin-top: 12px; grid-template-columns: repeat(auto-fit, minmax(230px, 1fr)) }
.verdicts { margin-top: 18px; grid-template-columns: repeat(auto-fit, minmax(min(100%, 340px), 1fr)) }
.verdict { padding: 12px 14px; border-left: 4px solid var(--tone) }
.cause { margin-top: 8px; font-weight: 600 }
.verdict ul { margin: 6px 0 0; padding-left: 18px }
.badge { margin-right: 4px; padding: 2px 7px; border-radius: 4px; background: var(--tone); color: var(--card);
  font-size: 11px; font-weight: 700; letter-spacing: .04em; text-transform: uppercase; white-space: nowrap }
.key { display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 50%; background: currentColor }
figure { margin: 0; padding: 12px 14px }
figcaption b { color: var(--ink); font-size: 14px }
.bar { display: grid; grid-template-columns: 1fr auto; gap: 2px 8px; margin-top: 12px; font-size: 13px }
.bar svg { grid-column: 1 / -1; width: 100%; overflow: visible; fill: currentColor }
.bar .track { fill: var(--line) } .bar line { stroke: var(--ink); stroke-width: 1.5 }
.lines { display: block; max-height: 170px; margin: 8px auto 0 } .lines text { fill: var(--soft); font-size: 10px }
.lines circle { fill: currentColor } .lines polyline { fill: none; stroke: currentColor; stroke-width: 2 }
.grid { stroke: var(--line) }
.whose { display: none }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 6px 14px; text-align: left; vertical-align: top }
tbody tr { border-top: 1px solid var(--line) } tbody th { font-weight: 500 } th small { display: block }
th, td { min-width: 104px }
td.regressed { background: var(--bad-tint) }
.change { font-size: 13px }
.trial { display: inline-block; width: 20px; margin: 1px 3px 1px 0; border: 1px solid var(--tone); border-radius: 4px;
  color: var(--tone); font-size: 12px; line-height: 18px; text-align: center; text-decoration: none }
a.trial { background: var(--tone); color: var(--card) }
details { margin-top: 8px } summary { padding: 9px 14px; cursor: pointer }
summary small { display: block; margin-left: 15px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
details[open] summary small { display: none }
.run { padding: 4px 14px 14px; border-top: 1px solid var(--line); scroll-margin-top: 56px }
.run ul, .run ol { margin: 10px 0 0; padding: 0; list-style: none }
.run ul li { margin-top: 4px }
.run ol li { display: grid; grid-template-columns: 70px minmax(0, 1fr); gap: 8px; padding: 4px 8px; border-left: 3px solid var(--line) }
.run ol li.cited { border-color: var(--bad); background: var(--bad-tint) }
.run ol li.user:not(:first-child) { margin-top: 10px }
.said { white-space: pre-wrap; unicode-bidi: plaintext }
.call .said, .result .said { font: 12.5px/1.65 ui-monospace, monospace }
@media ${tooNarrow(providers)} {
  thead { display: none } tbody tr:first-child { border: 0 }
  tbody tr { display: grid; grid-template-columns: repeat(auto-fill, minmax(150px, 1fr)) }
  tbody th { grid-column: 1 / -1; padding-bottom: 0; font-weight: 600 } .whose { display: block }
}
`
