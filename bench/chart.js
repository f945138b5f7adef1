const WIDTH = 800
const LEFT = 150
const LINE = 18
/** The ratio at which a bar reaches the edge. A longer one is cut there, and its label still tells the truth. */
const LONGEST = 8
const SCALE = (WIDTH - LEFT - 60) / LONGEST

const groupOf = ({ title, base, targets, results: { [base]: unit, ...others } }, top) => {
  const bars = Object.entries(others).map(([name, { median }], n) => {
    const ratio = median / unit.median
    const [y, length] = [top + (n + 1) * LINE, Math.round(Math.min(ratio, LONGEST) * SCALE)]
    const mark =
      name in targets
        ? `\n<path d="M${Math.round(LEFT + targets[name] * SCALE)} ${y - 13}v17" stroke="#ea580c" stroke-width="2"/>`
        : ""
    return `<text x="${LEFT - 8}" y="${y}" text-anchor="end">${name}</text>
<rect x="${LEFT}" y="${y - 11}" width="${length}" height="13" fill="${name.startsWith("ours") ? "#2563eb" : "#a1a1aa"}"/>
<text x="${Math.round(LEFT + Math.max(length, SCALE * Math.max(1, targets[name] ?? 0))) + 6}" y="${y}">${ratio.toFixed(2)}×</text>${mark}`
  })
  const bottom = top + bars.length * LINE + 5
  const baseLine = `<path d="M${LEFT + SCALE} ${top + 4}V${bottom}" stroke="#18181b" stroke-dasharray="3 2"/>`
  return { svg: [`<text x="12" y="${top}" font-weight="bold">${title}</text>`, ...bars, baseLine].join("\n"), bottom }
}

/** Bars of each contestant's ratio to the floor or to DBOS, as SVG. */
export const chartOf = (rows) => {
  const caption =
    "Ratio to a hand-written loop over the openai SDK, or on PostgreSQL to DBOS (dashed). Targets are orange. Shorter is better."
  let top = 52
  const groups = rows.map((row) => {
    const { svg, bottom } = groupOf(row, top)
    top = bottom + 24
    return svg
  })
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${top - 10}" font-family="sans-serif" font-size="12" fill="#18181b">
<title>${caption}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22">${caption}</text>
${groups.join("\n")}
</svg>
`
}
